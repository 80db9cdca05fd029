# X (Twitter) API v1.1, as twarc saves it: users or tweets in JSON Lines, or tweets in CSV.
signs:
  profiles:
    - [id_str, screen_name]
    - [user.id_str, user.screen_name]
    - [users.id_str, users.screen_name]
    - [tweet_url, user_screen_name]
  posts: [[id_str, user.id_str], [tweet_url, user_screen_name]]
  relations: [[user_id, friend_user_id]]
profiles:
  records: [user, "users[]"]
  id: [id_str, user_id, id]  # the CSVs of twarc and of its foaf.py have user_id
  attributes:
    username: [screen_name, user_screen_name]
    name: [name, user_name]
    bio: [description, user_description]
    location: [location, user_location]
    url: ["entities.url.urls[].expanded_url", user_urls]
# One id a line in a file named after its owner's id or handle, or foaf.py's pairs.
relations:
  src: [user_id, 2, {column: $owner, lookup: screen_name, optional: true}]
  dst: [friend_user_id, id_str, "ids[]", "users[].id_str", 1]
posts:
  author: [user.id_str, user_id]
  id: [id_str, id]
  text: [extended_tweet.full_text, full_text, text]
  place: [{column: place.full_name, optional: true}, {column: place, optional: true}]
  time: {column: created_at, optional: true}
  kinds: {text: html}
