"""Restricted comments, where other features meet them."""

from pathlib import Path

from tests.sources.jira.helpers import cloud, data_center, finds
from tests.support.command import configure
from tests.support.driving import scheduled


@data_center
def test_a_comment_restricted_while_its_issue_was_withheld_stays_out_of_it(cluster, jira):
    site = jira.site
    level = site.level(jira.eng, "Secret", ("group", jira.staff))
    Path("members.csv").write_text(f"group,member\nlevel:{level.id},reporter\n")
    configure(docs=jira.entry(membersFile="members.csv"))
    issue = site.issue(jira.eng, "mk1")
    comment = site.comment(issue, "mk2")
    scheduled(cluster)
    comment.visibility = site.group("Board", jira.cy, site.crawler)
    site.edit(issue, level=level)
    Path("members.csv").write_text("group,member\n")
    for _ in range(3):
        scheduled(cluster)
        site.clock_offset += 3600
    Path("members.csv").write_text(f"group,member\nlevel:{level.id},group:Staff\n")
    scheduled(cluster, "permissions")
    assert "mk2" not in finds(cluster, "ann")[0]


@cloud
def test_a_key_does_not_merge_a_restricted_comment_into_its_issue(cluster, jira, sluice):
    jira.eng.roles[10100].append(jira.ann)
    jira.site.comment(jira.site.issue(jira.eng, "mk1"), "mk2", 10100)
    configure(docs=jira.entry() | {"addKey": {"key_fields": ["issue"]}})
    sluice.sync()
    assert finds(cluster, "ann", "bob") == [{"mk1", "mk2"}, {"mk1"}]
