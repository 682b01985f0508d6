"""Choosing among the features that are off, after a first install."""

from claude_hooks.client.terminal import confirm, say


def pick(features: list[dict[str, str]], *, ask: bool) -> list[str]:
    """Returns the names to turn on."""
    chosen = []
    for one in (feature for feature in features if feature["offer"]):
        if not ask:
            say(f"\n{one['offer']} Then run: claude-hooks enable {one['name']}")
        elif confirm(f"\n{one['offer']}", default=False):
            chosen.append(one["name"])
    others = [one for one in features if one["name"] not in chosen]
    if not ask or not others:
        return chosen
    say("\nThese are off:")
    for one in others:
        say(f"  {one['name']:<16} {one['summary']}")
    words = set(
        input("Features to turn on, or Enter for none: ")
        .lower()
        .replace(",", " ")
        .replace("-", "_")
        .split()
    )
    known = {one[field] for one in others for field in ("name", "group")}
    if unknown := words - known - {"n", "no", "none"}:
        say(f"There is no {', '.join(sorted(unknown))}; see `claude-hooks features`.")
    return chosen + [one["name"] for one in others if words & {one["name"], one["group"]}]
