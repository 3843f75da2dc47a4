// Bug: go:github.com/sugarme/tokenizer: ids differ for "<|endoftext|>"
// Run: go run .

package main

import "cmp"
import "encoding/json"
import "fmt"
import "log"
import "os"
import sugarme "github.com/sugarme/tokenizer"
import "github.com/sugarme/tokenizer/pretrained"

// JSON writes a nil slice as null, so an adapter returns an empty one in its place.
func notNil[T any](items []T) []T {
	return append([]T{}, items...)
}

func load(json_file string) (*sugarme.Tokenizer, error) {
	tokenizer, err := pretrained.FromFile(json_file)
	if err == nil {
		removeBlocks(tokenizer)
	}
	return tokenizer, err
}

func removeBlocks(tokenizer *sugarme.Tokenizer) {
	tokenizer.WithTruncation(nil)
	tokenizer.WithPadding(nil)
}

func encode(tokenizer *sugarme.Tokenizer, text string, add_special_tokens bool) ([]int, error) {
	encoding, err := tokenizer.EncodeSingle(text, add_special_tokens)
	if err != nil {
		return nil, err
	}
	return notNil(encoding.Ids), nil
}

func main() {
	path := cmp.Or(os.Getenv("TOKENIZER_FILE"), "tokenizer.json")
	tokenizer := must(load(path))
	fmt.Println("loaded")

	text := "<|endoftext|>"
	actual := must(encode(tokenizer, text, false))
	expected := []int{256}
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
