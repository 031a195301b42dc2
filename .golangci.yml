version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, intrange, misspell, musttag, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      # avo's instructions are meant to be dot-imported.
      - {path: internal/kernel/asm/, text: dot-imports}
      # musttag keeps the names of Go's fields out of stored JSON. A test stores nothing.
      - {path: _test\.go, linters: [musttag]}
formatters:
  enable: [gofmt]
