version: "2"
linters:
  default: standard
  settings:
    staticcheck:
      # avo's instructions read as assembly only without a package prefix.
      dot-import-whitelist:
        - github.com/mmcloughlin/avo/build
        - github.com/mmcloughlin/avo/operand
formatters:
  enable:
    - gofmt
