-- Aggregates over arithmetic, with a date less an interval.
select discount, count(*), avg(quantity), sum(unit_price * quantity * (1 - discount)), min(shipped_on), max(amount)
from "Order Lines" where shipped_on <= date '2025-06-01' - interval '45' day group by discount order by discount;

-- A correlated minimum over comma joins.
select c.continent, p.name, p.list_price from products p, countries c
where p.origin = c.code and p.name like '%lamp%' and p.list_price = (
  select min(list_price) from products, countries where origin = code and continent = c.continent and products.name like '%lamp%')
order by 1, 2 limit 10;

-- One table under two aliases, in a derived table, with EXTRACT and CASE.
select year, sum(case when seller = 'Japan' then amount else 0 end) / sum(amount) as share
from (
  select extract(year from o.placed_on) as year, l.amount, made.name as seller
  from "Order Lines" l, orders o, customers c, products p, countries made, countries sold
  where l.order_id = o.id and o.customer_id = c.id and l.product_id = p.id and p.origin = made.code and c.country = sold.code
    and (sold.continent = 'Europe' or made.code in ('JP', 'PE') and l.discount between 0.03 - 0.01 and 0.03 + 0.01)
) as sales group by year order by year;

-- EXISTS and NOT EXISTS.
select state, count(*) from orders o
where placed_on < date '2024-03-01' + interval '1' year
  and exists (select * from "Order Lines" l where l.order_id = o.id and l.shipped_on > o.placed_on)
  and not exists (select * from orders later where later.customer_id = o.customer_id and later.placed_on > o.placed_on + 200)
group by state order by state;

-- HAVING against a subquery.
select brand, sum(list_price * stock) as worth from products group by brand
having sum(list_price * stock) > (select sum(list_price * stock) * 0.1 from products) order by worth desc;

-- An outer join, in a derived table that renames its columns.
select bought, count(*) from (
  select c.id, count(o.id) from customers c left outer join orders o on o.customer_id = c.id and o.note not like '%urgent%wrap%' group by c.id
) as counted (customer, bought) group by bought order by bought;

-- A common table expression that is read twice.
with takings (product, taken) as (select product_id, sum(amount) from "Order Lines" group by product_id)
select name, taken from products, takings where id = product and taken = (select max(taken) from takings);

-- COUNT DISTINCT, NOT IN, and IN over a grouped subquery.
select brand, count(distinct origin) from products
where brand <> 'Brand 1' and id not in (select product_id from "Order Lines" where discount > 0.06)
  and id in (select product_id from "Order Lines" group by product_id having sum(quantity) > 20)
group by brand order by brand;

-- SUBSTRING in its keyword form.
select substring(phone from 1 for 2) as prefix, sum(balance) from customers
where balance > (select avg(balance) from customers where balance > 0.00) group by 1 order by 1;

-- Windows, grouping sets, recursion and LATERAL.
select id, rank() over (partition by state order by total desc, id) from order_totals order by id limit 5;
select country, tags[1], count(*) from customers group by rollup (1, 2) order by 1, 2;
with recursive months (first) as (select date '2024-01-01' union all select (first + interval '1 month')::date from months where first < '2024-04-01')
select to_char(first, 'Mon'), placed from months, lateral (select count(*) as placed from orders where date_trunc('month', placed_on) = first) o;

-- Extensions, text search, JSON, arrays and composites.
select name, round(similarity(name, 'Custmer 12')::numeric, 2) from customers where name % 'Custmer 12' order by name <-> 'Custmer 12', id limit 3;
select id, (home).city from customers where email = 'CUSTOMER7@example.com' or email like 'customer8@%' order by id;
select count(*) from products where words @@ plainto_tsquery('english', 'kettles');
select jsonb_agg(profile -> 'visits' order by id), string_agg(distinct country, ',') from customers where tags @> '{tier1}' and profile ? 'visits';
select percentile_cont(0.5) within group (order by spent) from best_customers;
