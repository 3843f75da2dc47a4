// Bug: go:github.com/pkoukk/tiktoken-go: time grows faster than the text for long runs, such as "a" * 16384
// Run: go run .

package main

import "cmp"
import "encoding/json"
import "fmt"
import "log"
import "time"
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
	regexp2_pattern := "\\S+|\\s+"
	pattern_encoding := ""
	marker_ids := map[string]int{"<|begin_of_text|>": 257}
	tokenizer := must(load(path, regexp2_pattern, pattern_encoding, marker_ids))
	fmt.Println("loaded")

	long := strings.Repeat("a", 16384)
	short := strings.Repeat("a", 1024)
	var actual []float64
	for _, input := range []string{short, long} {
		start := time.Now()
		must(encode(tokenizer, input))
		actual = append(actual, time.Since(start).Seconds())
	}
	fmt.Printf("result: %s\n", asJson(actual))
	if actual[1] > 40*actual[0] {
		log.Fatal("linear work would take 16 times as long for the long text")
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
