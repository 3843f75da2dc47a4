// Bug: go:github.com/ollama/ollama: text differs in decode for markers
// Run: go run .

package main

import "cmp"
import "encoding/json"
import "fmt"
import "log"
import "strings"
import "unicode/utf8"
import "os"
import ollama "github.com/ollama/ollama/mlxrunner/tokenizer"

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

func convertIds[To, From int | int32 | uint](ids []From) []To {
	converted := make([]To, len(ids))
	for i, id := range ids {
		converted[i] = To(id)
	}
	return converted
}

func load(json_file string) (*ollama.Tokenizer, error) {
	content, err := os.ReadFile(json_file)
	if err != nil {
		return nil, err
	}
	return ollama.LoadFromBytes(content)
}

func decode(tokenizer *ollama.Tokenizer, ids []int) (string, error) {
	return validText(tokenizer.Decode(convertIds[int32](ids))), nil
}

func main() {
	path := cmp.Or(os.Getenv("TOKENIZER_FILE"), "tokenizer.json")
	tokenizer := must(load(path))
	fmt.Println("loaded")

	ids := []int{128160}
	actual := must(decode(tokenizer, ids))
	expected := "<\uff5cplace\u2581holder\u2581no\u2581160\uff5c>"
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
