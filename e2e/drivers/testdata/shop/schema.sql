create extension pg_trgm;
create extension citext;

create type order_state as enum ('open', 'paid', 'shipped', 'returned');
create type address as (street text, city text);
create domain price as numeric(12, 2) check (value >= 0);

create table countries (
  code char(2) primary key,
  name text not null unique,
  continent text not null
);

create table customers (
  id bigint generated always as identity primary key,
  name text not null,
  email citext unique,
  phone varchar(20),
  country char(2) not null references countries,
  home address,
  tags text[] not null default '{}',
  profile jsonb not null default '{}',
  balance numeric(12, 2) not null default 0,
  external_id uuid not null default gen_random_uuid(),
  changed_at timestamptz not null default now()
);
create index customers_name_trigrams on customers using gin (name gin_trgm_ops);
create index customers_in_credit on customers (lower(name)) where balance > 0;
comment on table customers is 'People who buy';
comment on column customers.balance is 'Negative when they owe';

create table products (
  id serial primary key,
  name text not null,
  brand text collate "C" not null,
  origin char(2) not null references countries,
  list_price price not null,
  stock int not null check (stock >= 0),
  photo bytea,
  words tsvector generated always as (to_tsvector('english', name)) stored
);
create statistics products_brand_origin on brand, origin from products;

create sequence order_numbers start 1000;
create table orders (
  id bigint not null default nextval('order_numbers'),
  placed_on date not null,
  customer_id bigint not null references customers on delete cascade,
  state order_state not null default 'open',
  note text,
  primary key (id, placed_on)
) partition by range (placed_on);
create table orders_2024 partition of orders for values from ('2024-01-01') to ('2025-01-01');
create table orders_later partition of orders default;

create table "Order Lines" (
  order_id bigint not null,
  placed_on date not null,
  product_id int not null references products,
  quantity int not null,
  unit_price price not null,
  discount numeric(3, 2) not null,
  amount numeric generated always as (quantity * unit_price * (1 - discount)) stored,
  shipped_on date,
  foreign key (order_id, placed_on) references orders
);

create table notes (id serial primary key, author name not null default current_user, body text);
create table old_notes (archived_on date) inherits (notes);
alter table notes enable row level security;
create policy own_notes on notes using (author = current_user);

create function touch() returns trigger language plpgsql as $$
begin
  new.changed_at := now();
  return new;
end $$;
create trigger touch before update on customers for each row execute function touch();
create function with_tax(net numeric, rate numeric default 0.2) returns numeric language sql immutable return net * (1 + rate);
create procedure restock(product int) language sql as 'update products set stock = 100 where id = product';

insert into countries values ('FR', 'France', 'Europe'), ('DE', 'Germany', 'Europe'), ('JP', 'Japan', 'Asia'), ('PE', 'Perú', 'America');
insert into customers (name, email, phone, country, home, tags, profile, balance)
select 'Customer ' || i, 'Customer' || i || '@example.com', 10 + i % 7 || '-555-01' || i, (array['FR', 'DE', 'JP', 'PE'])[1 + i % 4],
  row(i || ' High Street', 'Zürich')::address, array['tier' || i % 3], jsonb_build_object('visits', i), i * 37 % 200 - 50
from generate_series(1, 40) i;
insert into products (name, brand, origin, list_price, stock, photo)
select (array['green kettle', 'steel lamp', 'oak table'])[1 + i % 3] || ' ' || i, 'Brand ' || i % 5, (array['FR', 'DE', 'JP', 'PE'])[1 + i % 4],
  5 + i * 1.25, i * 13 % 90, '\x00ff'
from generate_series(1, 30) i;
insert into orders (placed_on, customer_id, state, note)
select date '2024-01-01' + i * 3, 1 + i % 30, (enum_range(null::order_state))[1 + i % 4], case when i % 5 = 0 then 'gift, please wrap' end
from generate_series(1, 200) i;
insert into "Order Lines" (order_id, placed_on, product_id, quantity, unit_price, discount, shipped_on)
select o.id, o.placed_on, p.id, 1 + (o.id + p.id) % 9, p.list_price, p.id % 8 / 100.0, o.placed_on + p.id % 11
from orders o join products p on (o.id + p.id) % 11 = 0;
insert into notes (body) values (e'two\nlines');

create view order_totals as
select o.id, o.customer_id, o.state, sum(l.amount) as total
from orders o join "Order Lines" l on l.order_id = o.id group by o.id, o.customer_id, o.state;
create materialized view best_customers as
select customer_id, sum(total) as spent from order_totals group by customer_id order by spent desc limit 5;
create unique index on best_customers (customer_id);
grant select on order_totals to public;

-- No rule names this schema.
create schema payroll;
create table payroll.salaries (id serial primary key, amount numeric);
insert into payroll.salaries (amount) values (1);

analyze countries, customers, products, orders, "Order Lines";
