import os

import psycopg
import sqlalchemy as sa
from psycopg.types.composite import CompositeInfo
from psycopg.types.enum import EnumInfo
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session
from sqlalchemy.schema import CreateTable

with psycopg.connect(os.environ["DATABASE_URL"]) as conn:
    print(EnumInfo.fetch(conn, "order_state").labels, CompositeInfo.fetch(conn, "address").field_names)
    for customer in range(1, 9):  # the sixth run prepares it
        print(conn.execute("select name, tags, profile, changed_at from customers where id = %s", [customer], binary=True).fetchall())
    with conn.transaction(), conn.cursor("scan") as cursor:
        print(cursor.execute("select id, state from orders where id > %s order by id", [1100]).fetchmany(5))
    with conn.pipeline():
        cursors = [conn.execute("select name from products where id = %s", [product]) for product in range(1, 4)]
    print([cursor.fetchall() for cursor in cursors])
    with conn.cursor().copy("copy countries to stdout") as copy:
        print(list(copy.rows()))
    print(len(list(conn.cursor().stream("select * from order_totals"))))
    conn.rollback()

engine = sa.create_engine("postgresql+psycopg://", pool_pre_ping=True)
inspector = sa.inspect(engine)
print(inspector.get_schema_names(), inspector.get_enums(), inspector.get_domains(), sorted(inspector.get_sequence_names()))
print(inspector.get_view_definition("order_totals"), inspector.get_materialized_view_names(), inspector.has_table("orders"))
print(inspector.get_table_names("payroll"), inspector.get_indexes("customers"), inspector.get_table_comment("customers"))

metadata = sa.MetaData()
metadata.reflect(engine, views=True)
with engine.connect().execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True) as conn:
    for name, table in sorted(metadata.tables.items()):
        print(name, [(c.name, repr(c.type), c.nullable) for c in table.columns], sorted(k.target_fullname for k in table.foreign_keys))
        print(conn.execute(sa.select(table).order_by(*table.columns[:1]).limit(2)).all())
print(CreateTable(metadata.tables["orders"]).compile(engine))

models = automap_base(metadata=metadata)
models.prepare()
with Session(engine) as session:
    print(sorted(order.id for order in session.get(models.classes.customers, 3).orders_collection))
