// Bug: go:github.com/pkoukk/tiktoken-go: ids differ for "\U00010d83'a" and the like (Unicode-table drift)
// Run: go run .

package main

import "cmp"
import "encoding/json"
import "fmt"
import "log"
import "strings"
import "encoding/base64"
import "os"
import "reflect"
import "strconv"
import tiktoken "github.com/pkoukk/tiktoken-go"

func load(rank_file string, regexp2_pattern string, pattern_encoding string, marker_ids map[string]int) (*tiktoken.Tiktoken, error) {
	ranks, err := readRanks(rank_file)
	if err != nil {
		return nil, err
	}
	if own := ownPattern(pattern_encoding); own != "" {
		regexp2_pattern = own
	}
	bpe, err := tiktoken.NewCoreBPE(ranks, marker_ids, regexp2_pattern)
	markers := map[string]any{}
	for text := range marker_ids {
		markers[text] = true
	}
	return tiktoken.NewTiktoken(bpe, &tiktoken.Encoding{}, markers), err
}

// For an encoding of OpenAI's, users get the split pattern that the module has built in. It is not exported.
func ownPattern(encoding string) string {
	tiktoken.SetBpeLoader(noDownload{})
	builtin, err := tiktoken.GetEncoding(encoding)
	if err != nil {
		return ""
	}
	return reflect.ValueOf(*builtin).FieldByName("pbeEncoding").Elem().FieldByName("PatStr").String()
}

type noDownload struct{}

func (noDownload) LoadTiktokenBpe(string) (map[string]int, error) {
	return nil, nil
}

func readRanks(path string) (map[string]int, error) {
	content, err := os.ReadFile(path)
	words, ranks := strings.Fields(string(content)), map[string]int{}
	for i := 0; i+1 < len(words); i += 2 {
		token, _ := base64.StdEncoding.DecodeString(words[i])
		ranks[string(token)], _ = strconv.Atoi(words[i+1])
	}
	return ranks, err
}

func encode(tokenizer *tiktoken.Tiktoken, text string) ([]int, error) {
	return tokenizer.Encode(text, []string{"all"}, nil), nil
}

func main() {
	path := cmp.Or(os.Getenv("TOKENIZER_FILE"), "tiktoken.model")
	regexp2_pattern := ""
	pattern_encoding := "cl100k_base"
	marker_ids := map[string]int{"<|endoftext|>": 257}
	tokenizer := must(load(path, regexp2_pattern, pattern_encoding, marker_ids))
	fmt.Println("loaded")

	text := "\U00010d83'a"
	actual := must(encode(tokenizer, text))
	fmt.Printf("result: %s\n", asJson(actual))
	expected := []int{240, 144, 182, 131, 256}
	if asJson(actual) != asJson(expected) {
		log.Fatal("expected: ", asJson(expected))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Println("error:", err)
		os.Exit(1)
	}
	return value
}

func asJson(value any) string {
	return string(must(json.Marshal(value)))
}
