const { Client, Pool } = require("pg");

const show = (result) => console.log(JSON.stringify([result.fields.map((f) => [f.name, f.dataTypeID]), result.rows]));

async function main() {
  const client = new Client({ application_name: "report", statement_timeout: 60000 });
  await client.connect();
  show(await client.query("select table_name, table_type from information_schema.tables where table_schema = $1 order by 1", ["public"]));
  show(await client.query(
    `select a.attname, format_type(a.atttypid, a.atttypmod), pg_get_expr(d.adbin, d.adrelid), col_description(a.attrelid, a.attnum)
     from pg_attribute a left join pg_attrdef d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
     where a.attrelid = $1::regclass and a.attnum > 0 order by a.attnum`, ["customers"]));
  for (const id of [1, 2, 3]) {
    show(await client.query({ name: "customer", text: "select * from customers where id = $1", values: [id] }));
  }
  show(await client.query({ text: "select * from orders where state = any($1) order by id", values: [["paid", "open"]], rows: 16 }));
  (await client.query("begin; select * from best_customers order by 1; commit")).forEach(show);
  console.log(await client.query("select 1 / $1::int", [0]).catch((error) => error.code));
  await client.end();

  const pool = new Pool({ connectionString: process.env.DATABASE_URL, max: 3 });
  (await Promise.all([1, 2, 3, 4, 5, 6].map((id) => pool.query("select * from products where id = $1", [id])))).forEach(show);
  await pool.end();
}

main();
