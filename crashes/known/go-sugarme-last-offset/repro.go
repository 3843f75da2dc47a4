// Bug: go:github.com/sugarme/tokenizer: values of offsets differ in encode_inputs for ordinary text
// Run: go run .

package main

import "cmp"
import "encoding/json"
import "fmt"
import "log"
import "os"
import "slices"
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

// Offsets come from EncodeCharOffsets here, so that both of the module's ways to get them are tested.
func encode_inputs(
	tokenizer *sugarme.Tokenizer, text string, pair *string, add_special_tokens bool,
	max_length int, truncation_strategy string, overflow bool, stride int,
	pad_to int, padding_side string, pad_id int, output string,
) ([][]int, error) {
	defer removeBlocks(tokenizer)
	if max_length > 0 {
		strategy := map[string]sugarme.TruncationStrategy{
			"longest_first": sugarme.LongestFirst, "only_first": sugarme.OnlyFirst, "only_second": sugarme.OnlySecond,
		}[truncation_strategy]
		tokenizer.WithTruncation(&sugarme.TruncationParams{MaxLength: max_length, Strategy: strategy, Stride: stride})
	}
	if pad_to > 0 {
		side := map[string]sugarme.PaddingDirection{"left": sugarme.Left, "right": sugarme.Right}[padding_side]
		length := sugarme.NewPaddingStrategy(sugarme.WithFixed(pad_to))
		tokenizer.WithPadding(&sugarme.PaddingParams{Strategy: *length, Direction: side, PadId: pad_id})
	}
	input, encodeInput := singleInput(text), tokenizer.Encode
	if pair != nil {
		input = sugarme.NewDualEncodeInput(sugarme.NewInputSequence(text), sugarme.NewInputSequence(*pair))
	}
	if output == "offsets" {
		encodeInput = tokenizer.EncodeCharOffsets
	}
	encoding, err := encodeInput(input, add_special_tokens)
	if err != nil {
		return nil, err
	}
	encodings := []sugarme.Encoding{*encoding}
	if overflow {
		encodings = append(encodings, encoding.Overflowing...)
	}
	return rowsOf(encodings, output), nil
}

func singleInput(text string) sugarme.EncodeInput {
	return sugarme.NewSingleEncodeInput(sugarme.NewInputSequence(text))
}

func rowsOf(encodings []sugarme.Encoding, output string) [][]int {
	rows := [][]int{}
	for _, one := range encodings {
		rows = append(rows, notNil(map[string][]int{
			"ids": one.Ids, "type_ids": one.TypeIds, "attention_mask": one.AttentionMask, "offsets": slices.Concat(one.Offsets...),
		}[output]))
	}
	return rows
}

func main() {
	path := cmp.Or(os.Getenv("TOKENIZER_FILE"), "tokenizer.json")
	tokenizer := must(load(path))
	fmt.Println("loaded")

	text := "a"
	actual := must(encode_inputs(tokenizer, text, (*string)(nil), false, 0, "longest_first", false, 0, 0, "right", 0, "offsets"))
	expected := [][]int{{0, 1}}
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
