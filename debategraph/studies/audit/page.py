"""An audit's corrected figures, as a page of their own or inside a run's report."""

import re

from debategraph.studies.audit import wording
from debategraph.studies.audit.scoring import Audit
from debategraph.studies.pages.page import Page

AUDIT_PLACE = re.compile("<!-- audit -->.*?<!-- /audit -->", re.DOTALL)


def audit_page(audit: Audit) -> str:
    values = {"audit": audit, "wording": wording, "in_report": False}
    return Page.render("audit_page.html", title="debategraph audit", **values).html


def report_with_audit(report: str, audit: Audit) -> str:
    """The report's HTML, with these figures in place of any earlier audit's."""
    section = Page.render("audit.html", audit=audit, wording=wording, in_report=True)
    return AUDIT_PLACE.sub(lambda _: section.html.strip(), report, count=1)
