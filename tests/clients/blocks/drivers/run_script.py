"""Runs each script through one client, and prints the notices that it got: run_script.py CLIENT FILE..."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import psycopg
import psycopg2
import pyodbc

ODBC = "Driver={{PostgreSQL Unicode}};Server={PGHOST};Port={PGPORT};Database=postgres;Uid={PGUSER};Pwd={PGPASSWORD}"


def through_psycopg3(script):
    with psycopg.connect() as connection:
        connection.add_notice_handler(lambda notice: print("NOTICE: ", notice.message_primary))
        connection.execute(script)


def through_psycopg2(script):
    with psycopg2.connect("") as connection:
        connection.cursor().execute(script)
        print(*connection.notices, sep="")


def through_odbc(script):
    with pyodbc.connect(ODBC.format_map(os.environ)) as connection:
        cursor = connection.execute(script)
        while True:
            for _, message in cursor.messages:
                print(message.replace(";NOTICE", "\nNOTICE"))
            if not cursor.nextset():
                break


def pasted(script):
    """Types it all at once into a psql that is on a terminal."""
    ours, theirs = pty.openpty()
    psql = subprocess.Popen(["psql", "--pset", "pager=off"], stdin=theirs, stdout=theirs, stderr=subprocess.PIPE)
    os.close(theirs)
    os.read(ours, 1)
    os.write(ours, script.encode() + b"\\q\n")
    try:
        while os.read(ours, 4096):
            pass
    except OSError:
        print(psql.communicate()[1].decode())


CLIENTS = {"psycopg3": through_psycopg3, "psycopg2": through_psycopg2, "odbc": through_odbc, "paste": pasted}

for path in sys.argv[2:]:
    CLIENTS[sys.argv[1]](Path(path).read_bytes().decode())
