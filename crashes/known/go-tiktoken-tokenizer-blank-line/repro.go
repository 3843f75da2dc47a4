// Bug: go:github.com/tiktoken-go/tokenizer: ids differ for "\n \n" and the like
// Run: go run .

package main

import "encoding/json"
import "fmt"
import "log"
import "os"
import tiktoken "github.com/tiktoken-go/tokenizer"

func convertIds[To, From int | int32 | uint](ids []From) []To {
	converted := make([]To, len(ids))
	for i, id := range ids {
		converted[i] = To(id)
	}
	return converted
}

type Tokenizer struct {
	codec   tiktoken.Codec
	markers map[string]int
}

func load(builtin_encoding string, marker_ids map[string]int) (Tokenizer, error) {
	codec, err := tiktoken.Get(tiktoken.Encoding(builtin_encoding))
	return Tokenizer{codec, marker_ids}, err
}

func encode(tokenizer Tokenizer, text string) ([]int, error) {
	ids, _, err := tokenizer.codec.Encode(text)
	return convertIds[int](ids), err
}

func main() {
	builtin_encoding := "cl100k_base"
	marker_ids := map[string]int{"<|endoftext|>": 100257, "<|fim_prefix|>": 100258, "<|fim_middle|>": 100259, "<|fim_suffix|>": 100260, "<|endofprompt|>": 100276}
	tokenizer := must(load(builtin_encoding, marker_ids))
	fmt.Println("loaded")

	text := "\n \n"
	actual := must(encode(tokenizer, text))
	expected := []int{27907}
	fmt.Printf("result: %s\n", asJson(actual))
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
