# `./dev docs` builds this site.
site_name: ringstep
site_dir: build/site
use_directory_urls: false # so that the site also opens from a disk
exclude_docs: /site/
hooks: [docs/site/outside_pages.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]

markdown_extensions:
  - admonition
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [bindings/python]
          options:
            extensions: [docs/site/real_defaults.py]
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_toc_entry: false
            show_source: false

nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - migration.md
      - trainers.md
      - semantics.md
      - processes.md
      - first-ready.md
      - snapshots.md
      - reliability.md
      - pettingzoo.md
      - ray.md
      - troubleshooting.md
  - Faster envs:
      - native-envs.md
      - hosted.md
      - writing-envs.md
  - Reference:
      - api.md
      - cli.md
      - c-api.md
      - cpp-api.md
      - systems.md
      - performance.md
  - The project:
      - architecture.md
      - contributing.md
      - benchmark-report.md
      - changelog.md
not_in_nav: /examples/
