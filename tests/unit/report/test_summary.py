"""The report's Markdown summary."""

from markdown_it import MarkdownIt

from sure_pipeline.report import summary


def test_names_stay_text_in_the_markdown_summary(blocked_run):
    markdown = summary.render_markdown(blocked_run.decision)

    rendered = MarkdownIt("commonmark").enable("table").render(markdown)

    assert rendered.startswith("<h2>Release gate: block")
    assert rendered.count("<tr>") == 4
    assert "&lt;script&gt;" in rendered
    for tag in ("<script", "<img", "<a ", "<strong>c"):
        assert tag not in rendered
