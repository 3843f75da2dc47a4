// Bug: go:github.com/sugarme/tokenizer: text differs in decode_batch with skip_special_tokens for most calls
// Run: go run .

package main

import "cmp"
import "encoding/json"
import "fmt"
import "log"
import "os"
import "strings"
import "unicode/utf8"
import sugarme "github.com/sugarme/tokenizer"
import "github.com/sugarme/tokenizer/pretrained"

// A Go string can hold any bytes. This puts one U+FFFD for each broken character, as Python and Rust do.
func validText(raw string) string {
	var text strings.Builder
	for raw != "" {
		character, size := utf8.DecodeRuneInString(raw)
		for size < len(raw) && !utf8.FullRuneInString(raw[:size+1]) {
			size++
		}
		text.WriteRune(character)
		raw = raw[size:]
	}
	return text.String()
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

func decode_batch(tokenizer *sugarme.Tokenizer, batch [][]int, skip_special_tokens bool) ([]string, error) {
	texts := []string{}
	for _, text := range tokenizer.DecodeBatch(batch, skip_special_tokens) {
		texts = append(texts, validText(text))
	}
	return texts, nil
}

func main() {
	path := cmp.Or(os.Getenv("TOKENIZER_FILE"), "tokenizer.json")
	tokenizer := must(load(path))
	fmt.Println("loaded")

	batch := [][]int{{}, {8811}}
	actual := must(decode_batch(tokenizer, batch, true))
	expected := []string{"", "##kers"}
	// The bug does not show on every call.
	for tries := 1; tries < 1000 && asJson(actual) == asJson(expected); tries++ {
		actual = must(decode_batch(tokenizer, batch, true))
	}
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
