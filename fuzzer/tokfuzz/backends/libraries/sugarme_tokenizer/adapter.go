// sugarme/tokenizer. As transformers does, the adapter ignores the truncation and padding that a tokenizer.json sets.

import "slices"
import sugarme "github.com/sugarme/tokenizer"
import "github.com/sugarme/tokenizer/pretrained"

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

func encode_offsets(tokenizer *sugarme.Tokenizer, text string) ([][]int, error) {
	encoding, err := tokenizer.EncodeSingle(text, false)
	if err != nil {
		return nil, err
	}
	return fromByteOffsets(text, encoding.Offsets), nil
}

func encode_word_ids(tokenizer *sugarme.Tokenizer, text string) ([]int, error) {
	encoding, err := tokenizer.EncodeSingle(text, false)
	if err != nil {
		return nil, err
	}
	return notNil(encoding.Words), nil
}

func encode_batch(tokenizer *sugarme.Tokenizer, texts []string) ([][]int, error) {
	var inputs []sugarme.EncodeInput
	for _, text := range texts {
		inputs = append(inputs, singleInput(text))
	}
	encodings, err := tokenizer.EncodeBatch(inputs, false)
	return rowsOf(encodings, "ids"), err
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

func decode(tokenizer *sugarme.Tokenizer, ids []int, skip_special_tokens bool) (string, error) {
	return validText(tokenizer.Decode(ids, skip_special_tokens)), nil
}

func decode_batch(tokenizer *sugarme.Tokenizer, batch [][]int, skip_special_tokens bool) ([]string, error) {
	texts := []string{}
	for _, text := range tokenizer.DecodeBatch(batch, skip_special_tokens) {
		texts = append(texts, validText(text))
	}
	return texts, nil
}

func token_to_id(tokenizer *sugarme.Tokenizer, text string) ([]int, error) {
	if id, found := tokenizer.TokenToId(text); found {
		return []int{id}, nil
	}
	return []int{}, nil
}

func id_to_token(tokenizer *sugarme.Tokenizer, ids []int) ([]string, error) {
	tokens := make([]string, len(ids))
	for i, id := range ids {
		if token, found := tokenizer.IdToToken(id); found {
			tokens[i] = token
		}
	}
	return tokens, nil
}

func vocab_size(tokenizer *sugarme.Tokenizer) (int, error) {
	return tokenizer.GetVocabSize(true), nil
}
