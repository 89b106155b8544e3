"""The newest recorded database, which notes every change and can be put back as it was."""

import asyncio
import lzma
import re

import asyncpg
from upgrades.recordings import DATABASE, RECORDED, postgres

from duet_machines.core.kit.sealing import SEALED, Sealer
from support.stored import migrate_at

RECORDING = max(path for path in RECORDED.iterdir() if path.is_dir())
SECRET_KEY = "s" * 32
LOOPBACK = re.compile(r"http://127\.0\.0\.1:(\d+)")

WATCH = """
CREATE SCHEMA kept;
CREATE UNLOGGED TABLE kept.changes (in_table text, content text);

CREATE FUNCTION kept.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO kept.changes VALUES (TG_TABLE_NAME, concat(OLD, NEW));
  RETURN NULL;
END $$;

-- As a replica it sets off no trigger, and so checks no foreign key half way.
CREATE FUNCTION kept.put_back() RETURNS void LANGUAGE plpgsql SET session_replication_role = replica AS $$
DECLARE name text; BEGIN
  FOR name IN SELECT DISTINCT in_table FROM kept.changes LOOP
    EXECUTE format('DELETE FROM %1$I; INSERT INTO %1$I OVERRIDING SYSTEM VALUE TABLE kept.%1$I', name);
  END LOOP;
  DELETE FROM kept.changes;
END $$;

DO $$ DECLARE name text; BEGIN
  FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
    EXECUTE format('CREATE UNLOGGED TABLE kept.%1$I AS TABLE %1$I', name);
    EXECUTE format(
      'CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON %I FOR EACH ROW EXECUTE FUNCTION kept.note()', name
    );
  END LOOP;
END $$;
"""


class Database:
    def __init__(self, url, service_url):
        """The services that the recording names are gone, and their ports may be anyone's. All become the given one."""
        self.url, sealer = url, Sealer(SECRET_KEY)

        def moved(text):
            return LOOPBACK.sub(rf"{service_url}/\1", text)

        script = moved(lzma.decompress((RECORDING / DATABASE).read_bytes()).decode())
        script = SEALED.sub(lambda sealed: sealer.seal(moved(sealer.unseal(sealed[0]))), script)
        postgres("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url, given=script.encode())
        self._loop = asyncio.new_event_loop()
        self._run = self._loop.run_until_complete
        self._run(migrate_at(url))
        self._connection = self._run(asyncpg.connect(url))

    def close(self):
        self._run(self._connection.close())
        self._loop.close()

    def column(self, query, *values):
        return [row[0] for row in self._run(self._connection.fetch(query, *values))]

    def text(self):
        tables = self.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return "\n".join(row for table in tables for row in self.column(f"SELECT t::text FROM {table} t"))

    def watch(self):
        self._run(self._connection.execute(WATCH))

    def undo(self):
        """It returns the rows that were changed since the last time, as they were and as they became."""
        if changes := self.column("SELECT in_table || ' ' || content FROM kept.changes"):
            self.column("SELECT kept.put_back()")
        return changes
