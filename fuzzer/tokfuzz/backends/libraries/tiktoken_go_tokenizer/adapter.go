// tiktoken-go/tokenizer. Its vocabularies are built in, and its README says that it does not handle markers.

import "slices"
import "strings"
import tiktoken "github.com/tiktoken-go/tokenizer"

type Tokenizer struct {
	codec   tiktoken.Codec
	markers map[string]int
}

func load(builtin_encoding string, marker_ids map[string]int) (Tokenizer, error) {
	codec, err := tiktoken.Get(tiktoken.Encoding(builtin_encoding))
	return Tokenizer{codec, marker_ids}, err
}

func refuse_load(builtin_encoding string) string {
	if builtin_encoding == "" {
		return "it needs the rank file, split pattern and markers of r50k_base, p50k_base, cl100k_base or o200k_base"
	}
	return ""
}

func encode(tokenizer Tokenizer, text string) ([]int, error) {
	ids, _, err := tokenizer.codec.Encode(text)
	return convertIds[int](ids), err
}

func refuse_encode(tokenizer Tokenizer, text string) string {
	for marker := range tokenizer.markers {
		if strings.Contains(text, marker) {
			return "a marker"
		}
	}
	return ""
}

func encode_ordinary(tokenizer Tokenizer, text string) ([]int, error) {
	return encode(tokenizer, text)
}

// Only from v0.7.0.
func count_ordinary(tokenizer Tokenizer, text string) (int, error) {
	return tokenizer.codec.Count(text)
}

func decode(tokenizer Tokenizer, ids []int) (string, error) {
	text, err := tokenizer.codec.Decode(convertIds[uint](ids))
	return validText(text), err
}

func refuse_decode(tokenizer Tokenizer, ids []int) string {
	for _, id := range tokenizer.markers {
		if slices.Contains(ids, id) {
			return "a marker"
		}
	}
	return ""
}
