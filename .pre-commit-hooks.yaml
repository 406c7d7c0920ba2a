- id: capnet-alt
  name: images have alt text
  description: Lists the images that lack alt text. It changes no file and loads no model.
  entry: capnet alt --check
  language: python
  files: '(?i)\.(astro|html?|jsx|liquid|markdown|md|mdown|mdx|mkd|njk|rst|svelte|tsx|vue|xhtml)$'
  require_serial: true
