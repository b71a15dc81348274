-- Varied work for sqlite3: a few seconds of it under emulation. `.parameter set @rows N` resizes it.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, item INTEGER, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < coalesce(@rows, 60000))
INSERT INTO orders SELECT i, printf('customer-%d', i * 7919 % 50021), i * 31 % 997, i * 13 % 1000 / 7.0 FROM n;
CREATE INDEX by_customer ON orders(customer, item);
SELECT customer, round(sum(price)) AS total FROM orders GROUP BY customer ORDER BY total DESC, customer LIMIT 3;
SELECT count(*) FROM orders a JOIN orders b ON a.customer = b.customer AND a.item < b.item AND b.item < a.item + 100;
SELECT count(DISTINCT upper(customer) || item) FROM orders WHERE customer LIKE '%1%';
DROP TABLE orders;
