"""The built-in formats on the edge cases of their exports, and `jarua init` on the same files."""

import time

import pytest

from jarua.config.builtin import list_builtin_names
from jarua.ingest.job.init import write_job_file
from jarua.ingest.job.loader import load_job
from tests.crawls import DEFAULT_TARGET_FILES, capture_ingest_error, ingest_files, ingest_job, write_files

ILVA_ID, TORVIN_ID = "9000000000000000001", "9000000000000000002"
LINK = {"url": {"urls": [{"expanded_url": "https://moss.example"}, {"expanded_url": None}]}}
X_ILVA = {"username": "ilvaq", "name": "Ilva", "url": "https://moss.example"}
V1_USER = {"id": 9e18, "id_str": ILVA_ID, "screen_name": "ilvaq", "name": "Ilva", "description": "", "entities": LINK}
V2_USER = {"id": ILVA_ID, "username": "ilvaq", "name": "Ilva", "url": "https://t.co/x", "entities": LINK}
FOLLOWERS = {"url": f"https://api.twitter.com/2/users/{ILVA_ID}/followers?max_results=1000"}
NOTE = (
    '<p>Maps &amp; moss <a href="x"><span class="invisible">https://</span><span>moss.example</span></a></p><p>Hi</p>'
)
FIELDS = [{"name": "Web", "value": '<a href="https://w.example">w.example</a>'}, {"name": "Is", "value": "she/her"}]
TORVIN = {"id": "7", "acct": "torvin@b.example", "uri": "https://b.example/users/torvin", "moved": {"acct": "x@y"}}
SKY_ILVA, SKY_TORVIN = {"did": "did:a", "handle": "ilva.bsky.social"}, {"did": "did:b", "handle": "handle.invalid"}

# format: (files, the network's tables, expected users, expected relations)
CRAWLS = {
    "x-v1": (
        {"users.jsonl": [V1_USER,
                         {"id_str": "55", "text": "Hi", "user": {"id_str": TORVIN_ID, "screen_name": "torvin"}}],
         f"followers/{ILVA_ID}.txt": f"{TORVIN_ID}\n31\n"},
        "profiles: in/users.jsonl, relations: in/followers",
        {ILVA_ID: X_ILVA, TORVIN_ID: {"username": "torvin"}},
        [("31", ILVA_ID), (TORVIN_ID, ILVA_ID)],
    ),
    "x-v2": (
        {"pages.jsonl": [
            {"data": [{"id": TORVIN_ID, "username": "torvin", "description": ""}], "__twarc": FOLLOWERS},
            {"errors": [{"value": "3", "title": "Not Found Error"}]},
            {"data": V2_USER},
            {"data": [{"id": "55", "text": "Hi"}], "includes": {"users": [V2_USER]}},
            {"id": "31", "username": "flat", "__twarc": FOLLOWERS},
         ],
         "users.csv": f"id,username,description,entities.url.urls,__twarc.url\n"
                      f'32,csv,a\\nb,"[{{""expanded_url"": ""u""}}]",{FOLLOWERS["url"]}\n'},
        "profiles: in",
        {ILVA_ID: X_ILVA, TORVIN_ID: {"username": "torvin"}, "31": {"username": "flat"},
         "32": {"username": "csv", "bio": "a b", "url": "u"}},
        [("31", ILVA_ID), ("32", ILVA_ID), (TORVIN_ID, ILVA_ID)],
    ),
    "mastodon": (
        {"accounts.json": [{"id": "41", "acct": "ilvaq", "uri": "https://a.example/users/ilvaq", "note": NOTE,
                            "display_name": "Ilva :fern:", "fields": FIELDS}, TORVIN],
         "followers/41.json": [TORVIN],
         "torvin@b.example/following_accounts.csv": "Account address,Show boosts\nbo@c.example,true\n"},
        "profiles: in/accounts.json, relations: [in/followers, in/*/following_accounts.csv]",
        {"ilvaq@a.example": {"username": "ilvaq", "name": "Ilva", "bio": "Maps & moss https://moss.example Hi",
                             "url": "https://w.example", "fields": "she/her"},
         "torvin@b.example": {"username": "torvin"}},
        [("torvin@b.example", "bo@c.example"), ("torvin@b.example", "ilvaq@a.example")],
    ),
    "bluesky": (
        {"graph.jsonl": [{"subject": SKY_ILVA, "follows": [SKY_TORVIN]}, {"subject": SKY_TORVIN, "followers": []},
                         {"profiles": [{"did": "did:c", "handle": "bo.example", "displayName": "Bo"}]}]},
        "profiles: in/graph.jsonl",
        {"did:a": {"username": "ilva"}, "did:b": {}, "did:c": {"username": "bo", "name": "Bo"}},
        [("did:a", "did:b")],
    ),
    "github": (
        {"users.json": [{"id": 1, "login": "IlvaQ", "type": "User", "email": None, "twitter_username": "ilvaq",
                         "followers": 2}, {"id": 2, "login": "moss-org", "type": "Organization"},
                        {"id": 3, "login": "torvin", "type": "User"}],
         "ilvaq_followers.json": [{"id": 3, "login": "torvin", "type": "User"}]},
        "profiles: in/users.json, relations: in/*_followers.json",
        {"1": {"username": "IlvaQ"}, "3": {"username": "torvin"}},
        [("3", "1")],
    ),
    "weibo-crawler": (
        {"users.csv": "\ufeff用户id,昵称,粉丝数,所在地\n991,甲,5,浙江 杭州\n992,乙,0,\n",
         "甲/991.csv": '\ufeffid,bid,正文,@用户,源用户id\n5\t,Z,画地图,"乙,丙",\n6\t,Y,转发,,993\n'},
        "profiles: in/users.csv, relations: in/*/*.csv, posts: in/*/*.csv",
        {"991": {"name": "甲", "location": "浙江 杭州"}, "992": {"name": "乙"}},
        [("991", "992"), ("991", "993"), ("991", "丙")],
    ),
    "gephi": (
        {"nodes.csv": "Id;Label;timeset;town;X;Y;Size;Color\na;Ilva;;Oslo;1;2;3;#fff\nb;;;;1;2;3;#fff\n",
         "edges.csv": "Source;Target;Type;Id;Label;Weight\na;b;Directed;0;;1\n"},
        "profiles: in/nodes.csv, relations: in/edges.csv",
        {"a": {"label": "Ilva", "town": "Oslo"}, "b": {}},
        [("a", "b")],
    ),
    "snap": (
        {"graph.txt": "# Directed graph, from a crawl\n# FromNodeId\tToNodeId\n12\t907\n", "7.edges": "1 2\n2 3\n"},
        "relations: in",
        {},
        [("1", "2"), ("12", "907"), ("2", "3"), ("7", "1"), ("7", "2"), ("7", "3")],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", list_builtin_names("format"))
def test_format_key_selects_the_builtin_mapping(tmp_path, name):
    files, tables, users, relations = CRAWLS[name]

    result = ingest_files(write_files(tmp_path / "in", files).parent, {}, f"source: {{format: {name}, {tables}}}")

    assert (result.users, result.relations) == (users, relations)


@pytest.mark.parametrize("name", list_builtin_names("format"))
def test_init_recognises_a_format(tmp_path, name):
    files, _, users, relations = CRAWLS[name]
    write_files(tmp_path, DEFAULT_TARGET_FILES)

    job = write_job_file(
        [str(write_files(tmp_path / "in", files)), str(tmp_path / "target")], str(tmp_path / "job.yaml")
    )

    result = ingest_job(load_job(job.uri))
    assert (result.users, result.relations) == (users, relations)


def test_a_job_overrides_part_of_a_format(tmp_path):
    files = {"users.json": [{"id": 1, "login": "ilvaq", "name": "Ilva", "twitter_username": "iq"}]}
    job = "source: {format: github, profiles: {path: users.json, attributes: {name: null, x: twitter_username}}}"

    assert ingest_files(tmp_path, files, job).users == {"1": {"username": "ilvaq", "x": "iq"}}


def summarize_posts(result):
    """Return the sorted (author, text) pairs of the posts in `result`, and their sorted UTC hours and places."""
    authored_posts = sorted(
        (author, result.nodes[post][1]) for author, post in result.links if author not in result.nodes
    )
    hours = {time.strftime("%Y%m%dT%H", time.gmtime(seconds)) for _, seconds, *_ in result.checkins if seconds}
    return authored_posts, sorted([*hours, *(text for node_type, text in result.nodes.values() if node_type != "post")])


@pytest.mark.parametrize(
    "files",
    [
        {"t.csv": "id,author_id,created_at,text,author.id,author.username,author.url,geo.full_name\n"
                  f"5,{ILVA_ID},2024-02-01T10:00:00.000Z,Hi,{ILVA_ID},ilvaq,https://moss.example,Oslo\n"},
        {"t.jsonl": [{"data": [{"id": "5", "author_id": ILVA_ID, "text": "Hi",
                                "created_at": "2024-02-01T10:00:00.000Z", "geo": {"place_id": "p2"}}],
                      "includes": {"users": [V2_USER | {"name": ""}],
                                   "places": [{"id": "p1", "full_name": "Rome"}, {"id": "p2", "full_name": "Oslo"}]}}]},
    ],
)  # fmt: skip
def test_tweets_yield_authors_and_posts(tmp_path, files):
    result = ingest_files(tmp_path, files, "source: {format: x-v2, profiles: t.*, posts: t.*}")

    assert result.users == {ILVA_ID: {"username": "ilvaq", "url": "https://moss.example"}}
    assert summarize_posts(result) == ([(ILVA_ID, "Hi")], ["20240201T10", "Oslo"])


def test_a_list_of_followers_may_be_named_after_a_handle(tmp_path):
    files = {"u.jsonl": [V1_USER], "f/IlvaQ.txt": "31\n"}

    assert ingest_files(tmp_path, files, "source: {format: x-v1, profiles: u.jsonl, relations: f}").relations == [
        (ILVA_ID, "31")
    ]


def test_mastodon_statuses_are_posts_and_a_local_account_has_its_servers_domain(tmp_path):
    ilva = {"acct": "ilva", "url": "https://web.moss.example/@ilva"}
    files = {
        "s.jsonl": [{"id": "1", "created_at": "2024-02-01T10:00:00.000Z", "content": "<p>Hi</p>", "account": ilva}],
        "f/bo@b.example/following_accounts.csv": "Account address,Show boosts\nilva@moss.example,true\n",
        "f/bo@b.example/muted_accounts.csv": "Account address,Hide notifications\ncy@b.example,true\n",
    }

    result = ingest_files(
        tmp_path, files, "source: {format: mastodon, profiles: s.jsonl, posts: s.jsonl, relations: f}"
    )

    assert result.relations == [("bo@b.example", "ilva@web.moss.example")]
    assert summarize_posts(result) == ([("ilva@web.moss.example", "Hi")], ["20240201T10"])


def test_only_bluesky_follow_records_are_relations(tmp_path):
    follow, block = (
        {"$type": f"app.bsky.graph.{record_type}", "subject": f"did:{record_type}"}
        for record_type in ("follow", "block")
    )
    files = {
        "p.json": SKY_ILVA | {"display_name": "Ilva"},
        "r/ilva.bsky.social.jsonl": [follow, block],
        "r/page.json": {"records": [{"uri": "at://did:b/x/1", "value": value} for value in (follow, block)]},
    }

    result = ingest_files(tmp_path, files, "source: {format: bluesky, profiles: p.json, relations: r}")

    assert (result.users["did:a"]["name"], result.relations) == (
        "Ilva",
        [("did:a", "did:follow"), ("did:b", "did:follow")],
    )


@pytest.mark.parametrize(("opt_out_entry", "relations"), [("1", [("991", "993")] * 2), ("993", []), ("丙", [])])
def test_weibo_repost_resolves_a_nickname_to_a_user_id(tmp_path, opt_out_entry, relations):
    files = {
        "users.csv": "用户id,昵称\n991,甲\n",
        "甲/991.csv": "id,正文,位置,@用户,完整日期,源用户id,源用户昵称\n5\t,转发,杭州,丙,2024-02-01 10:00:00,993,丙\n",
        "out.txt": opt_out_entry,
    }
    job = "source: {format: weibo-crawler, profiles: users.csv, relations: 甲, posts: 甲}\nopt_out: out.txt"

    result = ingest_files(tmp_path, files, job)

    assert (result.relations, summarize_posts(result)) == (relations, ([("991", "转发")], ["20240201T02", "杭州"]))


def test_weibo_crawlers_default_output_has_short_rows_and_a_json_file_for_each_user(tmp_path):
    files = {
        "in/users.csv": "用户id,昵称\n991,甲\n",
        "in/甲/991.csv": "id,bid,正文,@用户,是否原创,源用户id,源用户昵称\n5\t,Z,山,乙,True\n6\t,Y,海,,False,993,丙\n",
        "in/甲/2024-02/2024-02-01.md": "山",
        "in/乙/992.json": {"user": {"id": "992", "screen_name": "乙", "company": "苔"}, "weibo": [{"bid": "X"}]},
    }
    write_files(tmp_path, files | DEFAULT_TARGET_FILES)

    result = ingest_job(
        load_job(write_job_file([str(tmp_path / "in"), str(tmp_path / "target")], str(tmp_path / "job.yaml")).uri)
    )

    assert result.users == {"991": {"name": "甲"}, "992": {"name": "乙", "affiliation": "苔"}}
    assert (result.relations, summarize_posts(result)[0]) == (
        [("991", "992"), ("991", "993")],
        [("991", "山"), ("991", "海")],
    )


def test_twarc_tweet_csv_yields_authors_and_posts(tmp_path):
    text = f"id,created_at,user_screen_name,text,place,user_id,user_name\n5,2024-02-01,ilvaq,Hi,Oslo,{ILVA_ID},Ilva\n"

    result = ingest_files(tmp_path, {"t.csv": text}, "source: {format: x-v1, profiles: t.csv, posts: t.csv}")

    assert result.users == {ILVA_ID: {"username": "ilvaq", "name": "Ilva"}}
    assert summarize_posts(result) == ([(ILVA_ID, "Hi")], ["20240201T00", "Oslo"])


def test_truncated_tweet_stream_without_relations_is_accepted(tmp_path):
    files = {"t.jsonl": '{"data": {"id": "1", "username": "ilvaq"}}\n{"data": {"id"'}

    assert ingest_files(tmp_path, files, "source: {format: x-v2, profiles: t.jsonl}").users == {
        "1": {"username": "ilvaq"}
    }


@pytest.mark.parametrize(("opt_out_entry", "relations"), [("9", [("1", "3"), ("3", "1")]), ("3", []), ("Cy", [])])
def test_a_github_follower_without_a_profile_is_one_user_under_login_and_id(tmp_path, opt_out_entry, relations):
    ilva, cy = {"id": 1, "login": "ilva"}, {"id": 3, "login": "cy"}
    files = {"u.json": [ilva], "f/ilva.json": [cy], "f/cy.json": [ilva], "out.txt": opt_out_entry}

    result = ingest_files(tmp_path, files, "source: {format: github, profiles: u.json, relations: f}\nopt_out: out.txt")

    assert result.relations == relations


def test_mastodon_exports_require_an_owner_directory_and_init_skips_block_lists(tmp_path):
    follows = "Account address,Show boosts\ntorvin@b.example,true\n"
    files = {"in/a.json": [TORVIN], "in/bo@b.example/following_accounts.csv": follows}
    files |= {"in/bo@b.example/blocked_accounts.csv": "cy@b.example\ndi@b.example\n"}
    write_files(tmp_path, files | DEFAULT_TARGET_FILES)

    result = ingest_job(
        load_job(write_job_file([str(tmp_path / "in"), str(tmp_path / "target")], str(tmp_path / "job.yaml")).uri)
    )

    assert (list(result.users), result.relations) == (["torvin@b.example"], [("bo@b.example", "torvin@b.example")])
    job = "source: {format: mastodon, profiles: in/a.json, relations: in/*.csv}"
    assert '"in" has no profile' in capture_ingest_error(tmp_path, {"in/following_accounts.csv": follows}, job)


def test_ignore_drops_a_formats_attribute_by_either_name(tmp_path):
    files = {"u.json": [{"id": 1, "login": "ilvaq", "email": "i@x.example", "company": "Moss"}]}
    job = "source: {format: github, profiles: {path: u.json, ignore: [email, company]}}"

    assert ingest_files(tmp_path, files, job).users == {"1": {"username": "ilvaq"}}


def test_format_is_rejected_on_a_table_that_it_does_not_map(tmp_path):
    job = "source: {profiles: {path: u.csv, format: snap}}"

    assert 'the format "snap" has no profiles' in capture_ingest_error(tmp_path, {"u.csv": "id\n1\n"}, job)


def test_init_detects_gephi_nodes_by_their_position_columns(tmp_path):
    write_files(tmp_path, {"in/nodes.csv": "Id,Label,X,Y\n1,Ilva,0.5,2\n"} | DEFAULT_TARGET_FILES)

    job = write_job_file([str(tmp_path / "in"), str(tmp_path / "target")], str(tmp_path / "job.yaml"))

    assert ingest_job(load_job(job.uri)).users == {"1": {"label": "Ilva"}}
