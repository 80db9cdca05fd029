# Bluesky: getProfile, getProfiles, getFollows and getFollowers, and raw follow records.
signs:
  profiles: [[did, handle], [profiles.did], [subject.did]]
  relations: [[$type, subject], [py_type, subject], [records.value.subject]]
relations_in_profiles: true
profiles:
  records: ["profiles[]", subject, "follows[]", "followers[]"]
  id: did
  attributes:
    # Without its suffix, which millions share.
    username: {column: handle, pattern: '^(?!handle\.invalid$)[^.]+'}
    name: [displayName, display_name]  # Python clients write the second
    bio: description
    url: website
relations:
  records: "records[]"
  where:  # blocks have a subject too
    $type: &follow 'app\.bsky\.graph\.follow|'
    py_type: *follow
    value.$type: *follow
    value.py_type: *follow
  src:
    - subject.did
    - {column: uri, pattern: '^at://(did:[^/]+)/'}
    - {column: $owner, lookup: handle, optional: true}
  dst:
    - {column: "follows[].did", optional: true}
    - {column: "followers[].did", optional: true}
    - {column: value.subject, optional: true}
    - {column: subject, optional: true}
  reversed: {column: "followers[].did", optional: true}
  directed: true
