# A job that maps your own files. Paths start from this file's directory.
source:
  format: mastodon
  profiles: mastodon/accounts.jsonl.gz
  relations: mastodon/followers/*.json  # each named after its owner

target:
  encoding: gb18030
  profiles:
    path: forum/members.csv
    id: Member ID
    time: Crawled  # of a user's differing rows, the latest wins
    attributes:  # attribute name: input column. Equal names on both sides are compared.
      username: Login
      name: Full name
      bio: Signature
    kinds: {bio: html}
    missing: [not given]
  relations:  # no path, so they come from the profiles' file
    src: Member ID
    dst: {column: Buddies, split: "|"}
  posts: {path: forum/posts.jsonl, author: user.id, text: body, place: geo.name, time: posted}

anchors: {path: known.xlsx, source_id: Mastodon, target_id: Forum}
review: [review-1.csv, review-2.csv]
opt_out: {target: forum/opted-out.txt}

seed: 1
output: {top_k: 5}
