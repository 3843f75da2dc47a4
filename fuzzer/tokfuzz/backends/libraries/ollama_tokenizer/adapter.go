// Ollama's own tokenizers. The MLX runner's reads a tokenizer.json. The one before it, in Ollama's ggml engine, is
// given a vocabulary and a split pattern, which Ollama takes from a GGUF file and from the model's code.

import "encoding/json"
import "errors"
import "math"
import "os"
import "slices"
import "strings"

// Only before v0.40.0.
import ollama "github.com/ollama/ollama/tokenizer"

// Only from v0.40.0.
import ollama "github.com/ollama/ollama/mlxrunner/tokenizer"

// Only from v0.40.0.
func load(json_file string) (*ollama.Tokenizer, error) {
	content, err := os.ReadFile(json_file)
	if err != nil {
		return nil, err
	}
	return ollama.LoadFromBytes(content)
}

// Only from v0.40.0.
func encode(tokenizer *ollama.Tokenizer, text string) ([]int, error) {
	return convertIds[int](tokenizer.Encode(text, false)), nil
}

// Only from v0.40.0.
func decode(tokenizer *ollama.Tokenizer, ids []int) (string, error) {
	return validText(tokenizer.Decode(convertIds[int32](ids))), nil
}

// Only from v0.40.0.
func vocab_size(tokenizer *ollama.Tokenizer) (int, error) {
	return tokenizer.VocabSize(), nil
}

// Only before v0.40.0.
func load(json_file string, regexp2_pattern string) (ollama.Tokenizer, error) {
	var file struct {
		Model struct {
			Vocab  map[string]int
			Merges []json.RawMessage
		}
		Added []struct {
			Id      int
			Content string
		} `json:"added_tokens"`
	}
	content, err := os.ReadFile(json_file)
	if err = errors.Join(err, json.Unmarshal(content, &file)); err != nil {
		return nil, err
	}
	vocabulary := &ollama.Vocabulary{}
	put := func(id int, token string, kind int32) {
		for len(vocabulary.Values) <= id {
			vocabulary.Values, vocabulary.Types = append(vocabulary.Values, ""), append(vocabulary.Types, 0)
		}
		vocabulary.Values[id], vocabulary.Types[id] = token, kind
	}
	for token, id := range file.Model.Vocab {
		put(id, token, ollama.TOKEN_TYPE_NORMAL)
	}
	for _, token := range file.Added {
		put(token.Id, token.Content, ollama.TOKEN_TYPE_CONTROL)
	}
	for _, merge := range file.Model.Merges {
		halves := make([]string, 1) // a merge is written as "a b" or as ["a", "b"]
		if json.Unmarshal(merge, &halves[0]) != nil {
			json.Unmarshal(merge, &halves)
		}
		vocabulary.Merges = append(vocabulary.Merges, strings.Join(halves, " "))
	}
	return ollama.NewBytePairEncoding(vocabulary, regexp2_pattern), nil
}

// Only before v0.40.0.
func refuse_load(regexp2_pattern string) string {
	if regexp2_pattern == "" {
		return "it needs byte-level BPE with one split pattern that regexp2 can read"
	}
	return ""
}

// Only before v0.40.0.
func encode(tokenizer ollama.Tokenizer, text string) ([]int, error) {
	ids, err := tokenizer.Encode(text, false)
	return convertIds[int](ids), err
}

// Only before v0.40.0.
func decode(tokenizer ollama.Tokenizer, ids []int) (string, error) {
	text, err := tokenizer.Decode(convertIds[int32](ids))
	return validText(text), err
}

// Only before v0.40.0.
func token_to_id(tokenizer ollama.Tokenizer, text string) ([]int, error) {
	if id := tokenizer.Vocabulary().Encode(text); id >= 0 {
		return []int{int(id)}, nil
	}
	return []int{}, nil
}

func refuse_decode(ids []int) string {
	if len(ids) > 0 && slices.Max(ids) > math.MaxInt32 {
		return "an id that does not fit an int32"
	}
	return ""
}
