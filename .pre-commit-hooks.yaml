- id: pycontext-lint
  name: pycontext lint
  description: Finds prompt-cache breakers. Builds its own copy, which takes a C++20 compiler.
  entry: pycontext lint
  language: python
  files: &read (?i)\.(py|[mc]?[jt]s|[jt]sx|j2|jinja2?|njk|hbs|handlebars|mustache|prompty?|md|txt|tmpl|tpl|template|json|ya?ml|toml)$
  require_serial: true  # It uses every core by itself.

- id: pycontext-lint-installed
  name: pycontext lint
  description: Finds prompt-cache breakers, with the copy that the project has installed.
  entry: pycontext lint
  language: system
  files: *read
  require_serial: true
