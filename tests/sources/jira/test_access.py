"""Security levels, restricted comments, hidden addresses, and what the crawler's account lacks."""

from pathlib import Path

from tests.sources.jira.helpers import cloud, data_center, finds
from tests.support.command import command, configure
from tests.support.driving import ask, scheduled
from tests.worlds.jira.server import error


def supply(jira, *rows):
    Path("members.csv").write_text("\n".join(["group,member", *rows]))
    configure(docs=jira.entry(membersFile="members.csv"))


def shortcomings():
    return "\n".join(ask(lambda source: source.shortcomings()))


@cloud
def test_a_security_level_narrows_browsing_and_never_replaces_it(sluice, cluster, jira):
    site = jira.site
    level = site.level(jira.eng, "Secret", ("reporter", None), ("user", jira.cy))
    site.issue(jira.eng, "mk1")
    parent = site.issue(jira.eng, "mk2", level=level, reporter=jira.ann)
    sluice.sync()
    jira.replies.subtasks_show_level = False
    site.issue(jira.eng, "mk3", age=0, parent=parent, reporter=jira.ann)
    scheduled(cluster)
    assert finds(cluster, "ann", "bob", "cy") == [{"mk1", "mk2", "mk3"}, {"mk1"}, set()]

    level.holders.pop(0)  # The crawler is barred, and can no longer tell who else is.
    command("acl", "sync")
    assert finds(cluster, "ann") == [{"mk1"}]


def test_a_level_that_jira_does_not_list_is_withheld_until_a_file_does(sluice, cluster, jira):
    jira.eng.is_team_managed = True
    jira.eng.browse.append(("anyone", None))
    level = jira.site.level(jira.eng, "Secret")
    jira.site.issue(jira.eng, "mk1", level=level, reporter=jira.bob)
    ran = sluice.sync()
    assert (ran.code, ran.counts) == (1, {"failed": 1})
    assert f"level Secret; list them in membersFile as level:{level.id}" in ran.out
    assert f"does not list the members of level:{level.id} (Secret)" in shortcomings()

    jira.cy.active = False
    supply(jira, *(f"level:{level.id},{member}" for member in ("Ann@example.com", "cy@example.com", "reporter")))
    assert sluice.sync().counts == {"indexed": 1}
    assert finds(cluster, "ann", "bob", "cy", "stranger") == [{"mk1"}, {"mk1"}, set(), set()]


def test_a_restricted_comment_is_a_document_of_its_own(sluice, cluster, jira):
    site = jira.site
    jira.eng.roles[10100].append(jira.ann)
    issue = site.issue(jira.eng, "mk1")
    for number in range(130):
        site.comment(issue, f"remark{number}")
    secret = site.comment(issue, "mk2", 10100)
    site.attach(issue, "pay.txt", b"mk3", secret)
    ran = sluice.sync()
    assert finds(cluster, "ann", "bob") == [{"mk1", "mk2", "mk3"}, {"mk1"} if jira.is_cloud else {"mk1", "mk3"}]
    assert ("attachments of issues with restricted comments are withheld" in ran.out) == jira.is_cloud
    documents = sluice.documents(jira.base)
    assert documents["/browse/ENG-1"]["content"].split() == [f"remark{number}" for number in range(130)]
    assert documents[f"/browse/ENG-1?focusedCommentId={secret.id}"]["content"] == "mk2"


@cloud
def test_a_comment_restricted_after_indexing_is_hidden_by_the_permission_sync(sluice, cluster, jira):
    site = jira.site
    first, second = site.issue(jira.eng, "mk1"), site.issue(jira.eng, "mk2")
    comment = site.comment(first, "mk3")
    sluice.sync()
    comment.visibility = site.group("Board", jira.cy)  # The crawler no longer sees that there is a comment.
    site.comment(second, "mk4")
    site.edit(first)
    site.edit(second)
    for _ in range(2):
        command("acl", "sync")
        assert finds(cluster, "ann") == [{"mk2"}]
    scheduled(cluster)
    assert finds(cluster, "ann") == [{"mk1", "mk2", "mk4"}]


@cloud
def test_a_hidden_address_is_reported_and_can_be_supplied(sluice, cluster, jira):
    jira.ann.hides_email = True
    jira.site.issue(jira.eng, "mk1")
    assert f"membersFile: account:{jira.ann.id}" in sluice.sync().out
    assert finds(cluster, "ann", "bob") == [set(), {"mk1"}]
    supply(jira, f"account:{jira.ann.id},ann@example.com")
    jira.bob.active = False
    assert command("acl", "sync", "--json").report["notices"] == []
    assert finds(cluster, "ann", "bob") == [{"mk1"}, set()]


@data_center
def test_an_older_data_center_that_lists_no_users_and_few_groups(sluice, cluster, jira):
    jira.staff.members += [jira.site.account(f"extra{number:03}") for number in range(170)]
    jira.before = lambda call: error(404) if call.route == "/user/list" else None
    jira.cap = lambda route, real: 1 if route == "/groups/picker" else real
    jira.site.issue(jira.eng, "mk1")
    assert "lists only 1 of its 2 groups" in sluice.sync().out
    assert finds(cluster, "ann", "extra169", "cy") == [{"mk1"}, {"mk1"}, set()]


@cloud
def test_without_administrator_rights_issues_are_withheld_unless_a_file_replaces_browsing(sluice, cluster, jira):
    site = jira.site
    site.comment(site.issue(jira.eng, "mk1"), "mk2", 10100)
    site.issue(jira.eng, "mk3", level=site.level(jira.eng, "Secret", ("user", jira.cy)))
    sluice.sync()
    site.rights.remove("ADMINISTER")
    ran = sluice.sync()
    assert (ran.counts, ran.report["problems"]) == ({"failed": 3}, [])
    assert "withheld: the account may not read the permission scheme of ENG" in ran.out
    assert finds(cluster, "ann") == [set()]

    Path("groups.csv").write_text("group,member\nENG,cy@example.com\n")
    scan = {"groupMembersFile": "groups.csv", "index": ".search-acl-filter-docs", "replaceContainerGate": True}
    configure(docs=jira.entry(), readers={"scan": scan})
    sluice.sync()
    assert finds(cluster, "ann", "cy") == [set(), {"mk1"}]


def test_shortcomings_name_what_the_account_cannot_see(jira):
    site = jira.site
    jira.staff.members.append(site.crawler)
    assert shortcomings() == ""

    site.group("Board", jira.cy)
    jira.eng.roles[10100] = [jira.ann]
    jira.eng.browse.append(("com.example.app", None))
    site.project("OWN").browse = [("reporter", None)]
    site.project("HR").browse = [("user", jira.cy)]
    level = site.level(jira.eng, "Secret")
    level.holders = [("user", jira.ann)]
    supply(jira, *[f"level:{level.id},ann@example.com"] * (not jira.is_cloud))
    found = shortcomings()
    assert "not in the groups Board, so comments restricted to them are not indexed" in found
    assert "not in the roles Developers of ENG, so" in found
    assert "not in the security levels Secret of ENG, so issues" in found
    assert "may browse only some issues, such as its own, in OWN, so" in found
    assert "holders of the type 'com.example.app'" in found
    assert ("lacks Browse Projects in HR, so" in found) == jira.is_cloud

    site.rights.clear()
    found = shortcomings()
    assert "lacks Administer Jira, so" in found
    assert "lacks Browse users and groups, so" in found
