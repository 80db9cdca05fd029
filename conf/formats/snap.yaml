# SNAP edge lists: two ids a line, under comments.
relations:
  file_type: edges
  header: false
  # An ego network, N.edges, leaves out user N, who is related to everyone in it.
  ego: {column: $name, pattern: '^(\d+)\.edges(\.\w+)?$', optional: true}
