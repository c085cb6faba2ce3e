site_name: induce
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Tutorials: [tutorial-function.md, tutorial-causal.md, tutorial-choice.md]
  - Guides: [choosing.md, hypotheses.md, reporting.md, cookbook.md, extending.md, scaling.md]
  - Reference: [files.md, tables.md, studies.md, design.md, choices.md, limits.md]
  - Models and methods: [models.md, people.md, numerics.md, fitting.md]
  - Results: [leaderboard.md, reproduction.md, performance.md, data.md]
  - Code: [architecture.md, api.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_if_no_docstring: true
            show_source: false
            # Griffe cannot see the fields of Equinox modules. The tests check each argument.
            docstring_options: {warnings: false}
            # The arguments of verbs and models are added to their docstrings on import.
            extensions: [scripts/live_docstrings.py]
            separate_signature: true
            filters: ["!^_"]
