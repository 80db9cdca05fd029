# Mastodon accounts and statuses in JSON, and the CSV of follows from its settings page.
signs:
  profiles: [[acct, uri], [acct, url]]
  relations: [[Account address]]
  posts: [[content, account.acct]]
profiles:
  records: account
  # `id` differs from server to server, so a user is name@server.
  id: &address
    - {column: acct, pattern: '^.+@.+$'}
    - {column: url, pattern: '//([^/]+)/@([^/@]+)$', template: '\2@\1'}
    - {column: uri, pattern: '//([^/]+)/users/([^/]+)$', template: '\2@\1'}
    - {column: Account address, pattern: '[^@]+@.+'}
    - uri
  # A server's own accounts come without their domain, which may differ from the host in their links.
  aliases:
    - {column: url, pattern: '//([^/]+)/@([^/@]+)$', template: '\2@\1', optional: true}
    - {column: url, pattern: '//[^./]+\.([^/]+\.[^/]+)/@([^/@]+)$', template: '\2@\1', optional: true}
    - {column: acct, pattern: '^[^@]+$', template: '\g<0>@*', optional: true}
  attributes:
    username: [username, {column: acct, pattern: '^[^@]+'}]
    name: {column: display_name, replace: {':\w+:': " "}}
    bio: {column: note, replace: {'(?<!\w):\w+:(?!\w)': " "}}
    url: {column: "fields[].value", pattern: 'https?://[^\s"<]+'}
    fields: {column: "fields[].value", pattern: '(?s)^(?!.*https?://).+'}
  kinds: {bio: html, url: html, fields: html}
# Each list is named after its owner: the address, the server's id or the user name.
relations:
  where: {Hide notifications: ""}  # only the export of muted accounts has this column
  src: {column: $owner, lookup: [id, username], optional: true}
  dst: *address
posts:
  author:
    - {column: account.acct, pattern: '^.+@.+$'}
    - {column: account.url, pattern: '//([^/]+)/@([^/@]+)$', template: '\2@\1'}
    - {column: account.uri, pattern: '//([^/]+)/users/([^/]+)$', template: '\2@\1'}
    - account.uri
  id: [{column: uri, optional: true}, {column: id, optional: true}]
  text: content
  time: {column: created_at, optional: true}
  kinds: {text: html}
