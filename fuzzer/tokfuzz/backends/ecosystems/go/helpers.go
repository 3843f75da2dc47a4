// Functions that any adapter.go may call. A host or a repro gets only the ones that its adapter uses.

import "strings"
import "unicode/utf8"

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

// JSON writes a nil slice as null, so an adapter returns an empty one in its place.
func notNil[T any](items []T) []T {
	return append([]T{}, items...)
}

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
