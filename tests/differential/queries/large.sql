-- Sorts, joins and groupings of more rows than one batch holds, and at their edges. A digest stands for a long result.

-- Sorts. The rows of the first two fill several chunks, which are then merged.
SELECT md5(string_agg(n::text, ',')) FROM (SELECT n FROM generate_series(1, 270000) n ORDER BY n * 7919::int8 % 1009 DESC, n) t;
SELECT md5(array_to_string(ARRAY(SELECT nullif(n * 31 % 5003, 7)::text FROM generate_series(1, 140000) n ORDER BY 1 NULLS FIRST), ',', '-'));
SELECT nullif(n % 7, 3) a, nullif(n % 5, 0)::text b, n FROM generate_series(1, 5000) n ORDER BY a DESC, b NULLS FIRST, n DESC;
SELECT nullif(n % 7, 3) a, nullif(n % 2, 0) = 1 b, n FROM generate_series(1, 300) n ORDER BY a DESC NULLS LAST, b DESC, n;
SELECT n FROM unnest(ARRAY[0, -1, 9223372036854775807, NULL, -9223372036854775807 - 1, 1, NULL, 4294967296]) n ORDER BY n DESC NULLS LAST;
SELECT (n * 37 % 101 - 50) / 4.0 a, (n * 53 % 17 - 8) / 2::float8 b, n FROM generate_series(1, 5000) n ORDER BY a, b DESC, n;
SELECT n % 2 a, n % 3 b, n FROM generate_series(1, 500) n ORDER BY a, a + 1, a + 2, a + 3, a + 4, a + 5, a + 6, b DESC, b + 1, n DESC;
SELECT ARRAY[n % 3, nullif(n % 4, 1)] a, n % 5 * interval '15 days' b, n FROM generate_series(1, 200) n ORDER BY a DESC, b, n;

-- Values that are prefixes of each other, end in zeros, or differ only far from their start.
SELECT repeat('a', n % 130) || (ARRAY['', 'a', 'b', 'é'])[n % 4 + 1] s, n FROM generate_series(1, 3000) n ORDER BY s, n DESC;
SELECT repeat('a', n % 25) || (ARRAY['', '!', 'b'])[n % 3 + 1] s, n FROM generate_series(1, 1000) n ORDER BY s DESC, n DESC;
SELECT decode(repeat('00', n % 24) || repeat('ff', n % 5 / 3), 'hex') b, n FROM generate_series(1, 600) n ORDER BY b, n DESC;
SELECT md5(s), n FROM (SELECT repeat('x', n * 997 % 70000) || n % 3 s, n FROM generate_series(1, 200) n) t ORDER BY s DESC, n;

-- The first rows of a sort, from input that is shuffled, in order and in reverse, with ties across the cut.
SELECT n FROM generate_series(1, 20000) n ORDER BY n * 7919 % 20011 LIMIT 10;
SELECT n FROM generate_series(1, 20000) n ORDER BY n LIMIT 3 OFFSET 100;
SELECT n, n::text FROM generate_series(1, 20000) n ORDER BY n DESC LIMIT 3 OFFSET 4500;
SELECT n FROM generate_series(1, 20000) n ORDER BY md5(n::text) LIMIT 5000 OFFSET 7;
SELECT n % 100 FROM generate_series(1, 20000) n ORDER BY 1 DESC LIMIT 30 OFFSET 190;
SELECT nullif(n % 4000, 0), n FROM generate_series(1, 20000) n ORDER BY 1 DESC, 2 DESC LIMIT 8;
SELECT n % 3 * 1.5, n FROM generate_series(1, 20000) n ORDER BY 1, 2 DESC LIMIT 1;
SELECT count(*), sum(n) FROM (SELECT n FROM generate_series(1, 20000) n ORDER BY n % 3 OFFSET 0 FETCH FIRST 5 ROWS WITH TIES) t;
SELECT n % 50 FROM generate_series(1, 10000) n ORDER BY 1 OFFSET 195 FETCH FIRST 10 ROWS WITH TIES;
SELECT n FROM generate_series(1, 5000) n ORDER BY -n LIMIT 10 OFFSET 4995;
SELECT n FROM generate_series(1, 5000) n ORDER BY -n LIMIT 0;
SELECT priority FROM idle ORDER BY 1 LIMIT 2;

-- Joins on integers that lie close together and far apart, on text, on numerics and on two keys, each with NULLs.
SELECT a, b FROM generate_series(-20, 6000) a FULL JOIN generate_series(3000, 12000, 2) b ON nullif(a, 3000) = nullif(b, 3002);
SELECT a, b FROM generate_series(1, 6000) a FULL JOIN generate_series(3000, 9000) b ON nullif(a % 5000, 7) * 1000 = nullif(b % 4000, 7) * 1000;
SELECT a, b FROM generate_series(1, 6000) a LEFT JOIN generate_series(1, 5000) b ON nullif(a % 4000, 1)::text = nullif(b % 3000, 1)::text;
SELECT a, b FROM generate_series(1, 300) a JOIN generate_series(1, 300) b ON nullif(a, 4) / 2.0 = nullif(b, 2) * 1.00;
SELECT a, b FROM generate_series(1, 200) a FULL JOIN generate_series(1, 200) b ON nullif(a % 7, 0) = nullif(b % 9, 0) AND nullif(a % 11, 1)::text = nullif(b % 13, 1)::text;
SELECT * FROM (VALUES (-9223372036854775807 - 1), (9223372036854775807), (1)) a (n) LEFT JOIN (VALUES (1::int8), (2)) b (n) ON a.n = b.n;
SELECT * FROM (VALUES (0::int8), (9223372036854775807)) a (n) FULL JOIN (VALUES (-9223372036854775807 - 1), (9223372036854775807)) b (n) ON a.n = b.n;
SELECT * FROM (VALUES ('ab', 'c'), ('', NULL), ('', '')) a (x, y) FULL JOIN (VALUES ('a', 'bc'), ('', NULL), ('', '')) b (x, y) ON a.x = b.x AND a.y = b.y;

-- Outer joins whose other conditions reject some partners, or all, and rows with more partners than a batch holds.
SELECT a, b FROM generate_series(1, 5000) a FULL JOIN generate_series(1, 9000) b ON a = b / 2 AND (a + b) % 5 < 2;
SELECT a, b FROM generate_series(1, 5000) a RIGHT JOIN generate_series(1, 5000) b ON a % 2500 = b AND nullif(a % 3, 0) > b % 2;
SELECT a, count(*), count(b), sum(b) FROM generate_series(0, 4) a LEFT JOIN generate_series(1, 20000) b ON a = b % 3 AND b <= a * 12288 GROUP BY a;
SELECT a, b FROM generate_series(1, 5000) a LEFT JOIN generate_series(1, 10) b ON a BETWEEN b * 450 AND b * 450 + 2;
SELECT count(*), sum(a * b) FROM generate_series(1, 3) a, generate_series(1, 9000) b;
SELECT count(*) FROM (SELECT FROM generate_series(1, 9000) a JOIN generate_series(1, 9000) b ON a % 2 = b % 2 LIMIT 5000 OFFSET 10) t;
SELECT count(*), sum(length(s)), count(DISTINCT md5(s)) FROM (SELECT s FROM generate_series(1, 30) a, (SELECT repeat(b::text, 40000) s FROM generate_series(1, 3) b OFFSET 0) l ORDER BY a, s) t;

-- A row's last partner fills a batch, and the search that goes on in the next finds no more. The row still has a match.
SELECT a, count(*), count(b) FROM generate_series(1, 3) a LEFT JOIN generate_series(1, 9000) b ON b <= a % 3 * 4096 GROUP BY a;

-- Sides that turn out to be empty, or to have only NULL keys.
SELECT o.msgid, i.msgid FROM orders o FULL JOIN idle i ON i.priority = o.priority;
SELECT o.msgid, i.msgid FROM idle i FULL JOIN orders o ON i.corrid = o.corrid AND i.priority < o.priority;
SELECT o.msgid, i.user_data FROM orders o LEFT JOIN idle i ON i.priority < o.priority;
SELECT count(*) FROM idle a FULL JOIN idle b ON a.msgid = b.msgid;
SELECT count(*) FROM orders o JOIN idle i ON i.priority <> o.priority;
SELECT count(*) FROM idle i JOIN orders o ON i.priority = o.priority;
SELECT a, b FROM generate_series(1, 3) a FULL JOIN generate_series(1, 3) b ON nullif(a, a) = nullif(b, b);
SELECT a, b FROM generate_series(1, 3) a JOIN generate_series(1, 3) b ON nullif(a, a) = nullif(b, b);

-- Correlated subqueries that find many rows for a key, and none for NULL.
SELECT a, (SELECT sum(b) FROM generate_series(1, 20000) b WHERE nullif(b % 4, 3) = nullif(a, 3)) FROM generate_series(-1, 4) a;
SELECT a, (SELECT count(*) FROM generate_series(1, 9000) b WHERE b % 3 * 1.0 = a / 2.00 AND (b % 2)::text = (a % 4 / 2)::text) FROM generate_series(0, 6) a;
SELECT a, (SELECT sum(b) FROM generate_series(1, 9000) b WHERE b > a * 3000) FROM generate_series(0, 3) a;

-- Groups, DISTINCT and set operations.
SELECT nullif(n % 5000, 0), count(*), sum(n), min(n::text), avg(n * 0.5) FROM generate_series(1, 12000) n GROUP BY 1;
SELECT nullif(n % 71, 0)::text, nullif(n % 73, 0) / 2.0, n % 2 = 0, count(*), max(n) FROM generate_series(1, 12000) n GROUP BY 1, 2, 3;
SELECT n % 70, (n % 67)::text, count(*), count(DISTINCT n % 3), sum(DISTINCT n % 4) FROM generate_series(1, 9000) n GROUP BY CUBE (1, 2);
SELECT a, b, count(*) FROM (VALUES ('ab', 'c'), ('a', 'bc'), ('', NULL), (NULL, ''), ('', ''), ('', NULL)) t (a, b) GROUP BY a, b;
SELECT count(*), count(n) FROM (SELECT DISTINCT nullif(n % 150001, 5) * 1000003::int8 n FROM generate_series(1, 200000) n) t;
SELECT DISTINCT ON (n % 4500) n % 4500, n FROM generate_series(1, 10000) n ORDER BY n % 4500, n DESC;
SELECT nullif(n % 4500, 0) FROM generate_series(1, 12000) n EXCEPT ALL SELECT nullif(n % 3000, 1) FROM generate_series(1, 7000) n;
SELECT nullif(n % 4500, 0)::text FROM generate_series(1, 12000) n INTERSECT ALL SELECT nullif(n % 5000, 1)::text FROM generate_series(1, 11000) n;
SELECT n % 6000 FROM generate_series(1, 13000) n EXCEPT SELECT priority FROM idle;
SELECT count(*) FROM (SELECT FROM orders UNION SELECT FROM events) t;

-- Windows and WITH queries whose rows span batches.
SELECT n, rank() OVER w, sum(n) OVER w, lag(n::text) OVER (ORDER BY n DESC) FROM generate_series(1, 10000) n WINDOW w AS (PARTITION BY nullif(n % 2, 0) ORDER BY n / 10);
SELECT n, sum(n) OVER (PARTITION BY n / 4500 ORDER BY n RANGE BETWEEN 3 PRECEDING AND 2 FOLLOWING) FROM generate_series(1, 10000) n;
SELECT count(*) OVER (), row_number() OVER (ORDER BY priority) FROM idle;
WITH t AS MATERIALIZED (SELECT n, md5(n::text) s FROM generate_series(1, 9000) n WHERE n % 3 > 0) SELECT a.n, b.s FROM t a JOIN t b ON b.n = a.n + 1;
