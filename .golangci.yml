version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, intrange, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    rules:
      # avo's instructions are meant to be dot-imported.
      - {path: internal/kernel/asm/, text: dot-imports}
formatters:
  enable: [gofmt]
