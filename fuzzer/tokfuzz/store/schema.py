"""The tables of the two databases, as append-only lists of migrations."""

from tokfuzz.store.database import Migration

FINDINGS: list[Migration] = [
    [
        # `data` is the finding as JSON. The columns from `title` to `actual` repeat parts of that JSON in
        # readable, escaped form, for people who query the database.
        """create table findings (
            id text primary key, digest text not null, status text not null, hits integer not null,
            merged_into text not null default '', revision integer not null, created text not null,
            title text, backend text, version text, tokenizer text, kind text, harm integer, harm_label text,
            input text, expected text, actual text, data text not null)""",
        "create index findings_by_digest on findings (digest, revision)",
        """create table sightings (
            finding text not null references findings (id), backend text not null, version text not null,
            result text not null, hits integer not null, seen text not null,
            primary key (finding, backend, version))""",
        "create table pending (key text primary key, digest text not null, backend text not null, data text not null)",
        """create table campaigns (
            id integer primary key autoincrement, key text not null, tokenizer text, backends text,
            machine text, pid integer, state text, started real, updated real, last_new real,
            budget_s real, cases integer, seconds real, report text not null)""",
        "create table totals (key text primary key, runs integer, cases integer, seconds real)",
        """create table sweeps (
            key text not null, family text not null, position integer not null, unclean text not null,
            primary key (key, family))""",
        """create view ranked_findings as
            select id, harm_label as harm, status, title, input, expected, actual, backend, version, tokenizer, hits
            from findings where merged_into = '' order by findings.harm, hits desc""",
        """create view findings_by_backend as
            select backend, version, tokenizer, count(*) as findings, sum(status != 'fixed') as open,
                sum(hits) as hits
            from findings where merged_into = '' group by backend, version, tokenizer order by findings desc""",
        """create view recent_campaigns as
            select id, datetime(started, 'unixepoch') as started, tokenizer, backends, state, cases,
                round(seconds) as seconds, round(cases / max(seconds, 0.001)) as cases_per_second
            from campaigns order by id desc""",
    ],
]

CORPUS: list[Migration] = [
    [
        """create table entries (
            digest text not null, key text not null, origin text not null, private integer not null,
            behaviours text not null, data text not null, primary key (digest, key))""",
    ],
]
