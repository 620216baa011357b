site_name: trueup
strict: true
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
hooks: [tools/site.py]
validation: {absolute_links: warn, anchors: warn, unrecognized_links: warn}
