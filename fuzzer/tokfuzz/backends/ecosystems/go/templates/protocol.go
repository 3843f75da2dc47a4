// Serves one tokenizer module over tokfuzz's JSON-lines protocol.
package main

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

const protocolVersion = 1

type requestFields = map[string]json.RawMessage
type replyFields = map[string]any

type adapterFunction struct {
	function   any
	parameters []string
	result     string // the field of the reply that holds what it returns
}

type hostProgram struct {
	functions map[string]adapterFunction
	tokenizer reflect.Value
}

func serve(operations []string, functions map[string]adapterFunction) {
	requests, replies := bufio.NewReaderSize(os.Stdin, 1<<16), json.NewEncoder(os.Stdout)
	replies.SetEscapeHTML(false)
	// Standard output carries the protocol, so whatever a library prints goes to standard error.
	os.Stdout = os.Stderr
	// The last words of log.Fatal must not hold the time, or no two crashes would look alike.
	log.SetFlags(0)

	host := hostProgram{functions: functions}
	for {
		var request requestFields
		if line, err := requests.ReadBytes('\n'); err != nil || json.Unmarshal(line, &request) != nil {
			return
		}
		if replies.Encode(host.answer(request, operations)) != nil {
			return
		}
	}
}

func (host *hostProgram) answer(request requestFields, operations []string) (reply replyFields) {
	defer func() {
		if cause := recover(); cause != nil {
			reply = replyFields{"crash": fmt.Sprintf("panic at %s: %v", placeOfPanic(), cause)}
		}
	}()
	if !host.tokenizer.IsValid() {
		return host.start(request["tokenizer"], operations)
	}
	var op string
	json.Unmarshal(request["op"], &op)
	result, failure := host.attempt(op, request)
	if failure != nil {
		return failure
	}
	if ids, isIds := result.Interface().([]int); isIds {
		return replyFields{"packed": packedIds(ids)}
	}
	return replyFields{host.functions[op].result: result.Interface()}
}

func (host *hostProgram) start(description json.RawMessage, operations []string) replyFields {
	var fields requestFields
	var markers []struct {
		Text string
		Id   int
	}
	json.Unmarshal(description, &fields)
	json.Unmarshal(fields["markers"], &markers)
	markerIds := map[string]int{}
	for _, marker := range markers {
		markerIds[marker.Text] = marker.Id
	}
	fields["marker_ids"], _ = json.Marshal(markerIds)

	tokenizer, failure := host.attempt("load", fields)
	if failure != nil {
		return failure
	}
	host.tokenizer = tokenizer
	if conditions, isDefined := host.functions["conditional_operations"]; isDefined {
		offered := host.call(conditions, fields)[0].Interface().(map[string]bool)
		operations = slices.DeleteFunc(operations, func(op string) bool {
			isOffered, isConditional := offered[op]
			return isConditional && !isOffered
		})
	}
	return replyFields{"protocol": protocolVersion, "version": os.Args[1], "operations": operations}
}

// Calls an adapter's function unless the adapter refuses. It gives the result, or else the reply that tells why not.
func (host *hostProgram) attempt(name string, fields requestFields) (reflect.Value, replyFields) {
	if refusal, isDefined := host.functions["refuse_"+name]; isDefined {
		if reason := host.call(refusal, fields)[0].String(); reason != "" {
			return reflect.Value{}, replyFields{"unsupported": reason}
		}
	}
	returned := host.call(host.functions[name], fields)
	if err := returned[1].Interface(); err != nil {
		return reflect.Value{}, replyFields{"error": strings.TrimSpace(fmt.Sprint(err))}
	}
	return returned[0], nil
}

// Passes each parameter the field of its name. A missing field gives the zero value of the parameter's type.
func (host *hostProgram) call(callee adapterFunction, fields requestFields) []reflect.Value {
	function := reflect.ValueOf(callee.function)
	arguments := make([]reflect.Value, len(callee.parameters))
	for i, name := range callee.parameters {
		if name == "tokenizer" {
			arguments[i] = host.tokenizer
			continue
		}
		argument := reflect.New(function.Type().In(i))
		if field := fields[name]; field != nil {
			if err := json.Unmarshal(field, argument.Interface()); err != nil {
				log.Fatalf("the adapter's parameter %s has the wrong type: %v", name, err)
			}
		}
		arguments[i] = argument.Elem()
	}
	return function.Call(arguments)
}

func packedIds(ids []int) string {
	packed := make([]byte, 0, 4*len(ids))
	for _, id := range ids {
		packed = binary.LittleEndian.AppendUint32(packed, uint32(id))
	}
	return base64.StdEncoding.EncodeToString(packed)
}

// The innermost line of the stack that lies in a module, and so neither in Go's own library nor in this program.
func placeOfPanic() string {
	stack := make([]uintptr, 64)
	frames := runtime.CallersFrames(stack[:runtime.Callers(0, stack)])
	for {
		frame, more := frames.Next()
		if _, inModule, found := strings.Cut(frame.File, "@"); found {
			_, file, _ := strings.Cut(inModule, "/")
			return fmt.Sprintf("%s:%d", file, frame.Line)
		}
		if !more {
			return "the adapter"
		}
	}
}
