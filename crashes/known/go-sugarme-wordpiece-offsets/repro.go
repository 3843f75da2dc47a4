// Bug: go:github.com/sugarme/tokenizer: offsets differ in encode_offsets for "\u02b0a" and the like
// Run: go run .

package main

import "cmp"
import "encoding/json"
import "fmt"
import "log"
import "os"
import "unicode/utf8"
import sugarme "github.com/sugarme/tokenizer"
import "github.com/sugarme/tokenizer/pretrained"

// Converts spans of bytes to spans of code points. A span that holds part of a character gets all of it, and an
// offset outside the text stays outside.
func fromByteOffsets(text string, spans [][]int) [][]int {
	var owners []int
	characters := []rune(text)
	for index, character := range characters {
		for range utf8.RuneLen(character) {
			owners = append(owners, index)
		}
	}
	characterAt := func(offset int) int {
		if offset < 0 {
			return offset
		}
		if offset < len(owners) {
			return owners[offset]
		}
		return len(characters) + offset - len(owners)
	}
	converted := [][]int{}
	for _, span := range spans {
		converted = append(converted, []int{characterAt(span[0]), characterAt(span[1]-1) + 1})
	}
	return converted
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

func encode_offsets(tokenizer *sugarme.Tokenizer, text string) ([][]int, error) {
	encoding, err := tokenizer.EncodeSingle(text, false)
	if err != nil {
		return nil, err
	}
	return fromByteOffsets(text, encoding.Offsets), nil
}

func main() {
	path := cmp.Or(os.Getenv("TOKENIZER_FILE"), "tokenizer.json")
	tokenizer := must(load(path))
	fmt.Println("loaded")

	text := "\u02b0a"
	actual := must(encode_offsets(tokenizer, text))
	expected := [][]int{{0, 1}, {1, 2}}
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
