module program

go 1.26.0

require github.com/ollama/ollama v0.40.4

require golang.org/x/text v0.30.0 // indirect
