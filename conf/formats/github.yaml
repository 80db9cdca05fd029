# GitHub's REST API: users, and pages of followers or following.
signs:
  profiles: [[login, id]]
profiles:
  where: {type: "User|"}  # no organisations or bots
  # twitter_username is left out: against X it is the answer, and belongs in the anchors.
  attributes:
    username: login
    name: name
    bio: bio
    affiliation: company
    location: location
    url: blog
    email: email
# Each list is named after its owner's login or id.
relations:
  where: {type: "User|"}
  src: {column: $owner, lookup: login, optional: true}
  dst: id
  type: []
  aliases: {column: login, optional: true}
