# X (Twitter) API v2, as twarc2 saves it: pages, flattened records, or twarc-csv.
signs:
  profiles:
    - [data.id, data.username]
    - [includes.users.username]
    - [author.id, author.username]
    - [username, __twarc.url]
    - [username, public_metrics.followers_count]
  posts: [[data.author_id, data.text], [author_id, conversation_id]]
relations_in_profiles: true
profiles:
  records: ["data[]", "includes.users[]", author]
  where: {username: .+}  # leaves out tweets, and pages of errors
  attributes:
    username: username
    name: name
    bio: {column: description, replace: {'\\n': " "}}
    location: location
    url:
      - {column: url, pattern: '^(?!https?://t\.co/).+'}  # twarc-csv expands it in place
      - entities.url.urls[].expanded_url
# A page of followers names its owner only in the address that it was fetched from.
relations:
  src: [{column: "data[].id", optional: true}, {column: id, optional: true}]
  dst: {column: __twarc.url, pattern: '/users/(\d+)/follow(?:ers|ing)', optional: true}
  reversed: {column: __twarc.url, pattern: '/following', optional: true}
  directed: true
posts:
  records: "data[]"
  expand: {geo.place_id: "includes.places[]"}
  author: author_id
  text: {column: text, replace: {'\\n': " "}}
  place: {column: geo.full_name, optional: true}
  time: {column: created_at, optional: true}
  kinds: {text: html}
