# weibo-crawler: users.csv, and for each user a CSV of posts and a JSON file, both named after the user's id.
signs:
  profiles: [[用户id, 昵称], [user.screen_name, weibo.bid]]
  posts: [[bid, 正文]]
  relations: [[bid, 正文]]
profiles:
  id: [用户id, user.id]
  attributes:
    name: [昵称, user.screen_name]
    bio: [简介, user.description]
    location: [所在地, user.location]
    ip_location: [IP属地, user.ip_location]
    education: [学习经历, user.education]
    affiliation: [公司, user.company]
    verification: [认证信息, user.verified_reason]
# There are no follower lists. Mentions and reposts stand in for them.
# The row of a post that is no repost ends before the columns of the reposted one.
relations:
  - src: $owner
    dst: {column: "@用户", split: ",", lookup: [昵称, user.screen_name], optional: true}
    type: {value: mention}
    directed: true
    ragged: true
  - src: $owner
    dst: {column: 源用户id, optional: true}
    aliases: {column: 源用户昵称, optional: true}
    type: {value: repost}
    directed: true
    ragged: true
posts:
  author: $owner
  text: 正文
  place: {column: 位置, optional: true}
  time: [{column: 完整日期, optional: true}, {column: 日期, optional: true}]
  time_zone: Asia/Shanghai
  ragged: true
