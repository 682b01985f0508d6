"""The rules' bookkeeping in state.db. It holds ids, and no one's words."""

from claude_hooks.providers.database import Migration

MIGRATIONS = (
    Migration(
        "rules",
        """CREATE TABLE turns_to_judge (source TEXT NOT NULL UNIQUE, imported INTEGER NOT NULL,
            awaits_model INTEGER NOT NULL DEFAULT 0);
        CREATE TABLE untold_rules (id TEXT PRIMARY KEY, session TEXT NOT NULL,
            imported INTEGER NOT NULL)""",
    ),
    Migration(
        "changes to rules, and turns that could not be judged",
        """ALTER TABLE untold_rules ADD COLUMN change TEXT NOT NULL DEFAULT 'new';
        ALTER TABLE turns_to_judge ADD COLUMN failed INTEGER NOT NULL DEFAULT 0""",
    ),
)
