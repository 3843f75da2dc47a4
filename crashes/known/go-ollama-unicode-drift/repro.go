// Bug: go:github.com/ollama/ollama: ids differ for "\U00010d83'a" and the like (Unicode-table drift)
// Run: go run .

package main

import "cmp"
import "encoding/json"
import "fmt"
import "log"
import "os"
import ollama "github.com/ollama/ollama/mlxrunner/tokenizer"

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

func encode(tokenizer *ollama.Tokenizer, text string) ([]int, error) {
	return convertIds[int](tokenizer.Encode(text, false)), nil
}

func main() {
	path := cmp.Or(os.Getenv("TOKENIZER_FILE"), "tokenizer.json")
	tokenizer := must(load(path))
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
