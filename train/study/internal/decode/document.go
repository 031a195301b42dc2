package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest study file.
const MaxBytes = 1 << 20

// versionLine matches a directive for YAML 1.2, which the parser refuses though it reads such files.
var versionLine = regexp.MustCompile(`(?m)^(%YAML[ \t]+)1\.2\b`)

// Document returns the root of the one YAML document in a study file.
func Document(content []byte) (*yaml.Node, error) {
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("a study file holds at most %d bytes", MaxBytes)
	}
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	content = versionLine.ReplaceAll(content, []byte("${1}1.1"))
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty: a study needs at least problems and solvers")
	} else if err != nil {
		return nil, syntaxError(content, err)
	}
	if expandedSize(&document, map[*yaml.Node]int{}) > mostNodes {
		return nil, fmt.Errorf("with its aliases written out, the file would have over %d values", mostNodes)
	}
	for {
		if err := decoder.Decode(&second); errors.Is(err, io.EOF) {
			return document.Content[0], nil
		} else if err != nil {
			return nil, syntaxError(content, err)
		} else if second.Content[0].Tag != "!!null" {
			return nil, Line(second.Line).Errorf("a second YAML document starts here; a file holds one study")
		}
	}
}

// syntaxError adds the likely cause, where it is something that is hard to see.
func syntaxError(content []byte, err error) error {
	for _, cause := range []struct{ text, advice string }{
		{"```", "remove the lines of ``` around the study"},
		{"\u00a0", "the file has no-break spaces, as text copied from a web page may: retype them"},
		{"\n\t", "indent with spaces: YAML does not allow tabs"},
	} {
		if bytes.Contains(content, []byte(cause.text)) {
			return fmt.Errorf("%w (%s)", err, cause.advice)
		}
	}
	return err
}

// mostNodes bounds a file with its aliases written out.
const mostNodes = 2 * MaxBytes

// expandedSize counts the nodes under n with every alias written out, up to just past mostNodes.
func expandedSize(n *yaml.Node, known map[*yaml.Node]int) int {
	n = Resolve(n)
	if size, ok := known[n]; ok {
		return size
	}
	known[n] = mostNodes + 1 // an alias inside its own anchor has no end
	size := 1
	for _, child := range n.Content {
		size = min(size+expandedSize(child, known), mostNodes+1)
	}
	known[n] = size
	return size
}
