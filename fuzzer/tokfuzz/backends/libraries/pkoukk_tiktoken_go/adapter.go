// pkoukk/tiktoken-go, given the tokenizer's own ranks and markers.

import "encoding/base64"
import "os"
import "reflect"
import "strconv"
import "strings"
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

func refuse_load(regexp2_pattern string, pattern_encoding string, marker_ids map[string]int) string {
	switch {
	case regexp2_pattern == "" && pattern_encoding == "":
		return "it needs a split pattern that regexp2 can read"
	case len(marker_ids) == 0:
		return "it needs a marker, since its Encode never returns without one"
	}
	return ""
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

func encode_ordinary(tokenizer *tiktoken.Tiktoken, text string) ([]int, error) {
	return tokenizer.EncodeOrdinary(text), nil
}

func decode(tokenizer *tiktoken.Tiktoken, ids []int) (string, error) {
	return validText(tokenizer.Decode(ids)), nil
}
