# The root's linters, less staticcheck, which would spend minutes analysing all of Beam's dependencies.
version: "2"
linters:
  default: none
  enable: [errcheck, errorlint, govet, ineffassign, misspell, revive, unconvert, unused]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
