-- Literals, names and types.
SELECT;
SELECT 1;
SELECT 1, 1, 'a', 'a', NULL, 1.5, 1e3, .5, 5., 2147483648, 9223372036854775808, -2147483648, -9223372036854775808;
SELECT 1 AS a, 2 AS "B", 3 c, 4 AS Dd, 5 AS a;
SELECT true AS t, false AS f, NOT true, NULL::int, NULL::text[];
SELECT 'it''s', E'a\tb\\c\n', $$d'e$$, $x$f$$g$x$, U&'\00e9';
SELECT 'one'
  'two';
SELECT /* a /* nested */ comment */ 1 -- and another
  + 1;
SELECT 1::int2, 1::int8, 1::float4, 1::float, 1::float(10), 1::decimal, '1'::integer, 1::text, 1::varchar, 1::oid;
SELECT CAST(1 AS double precision), CAST('a' AS character varying(3)), 'ab'::char, 'ab'::char(4), 'ab'::"char", 'a'::name;
SELECT int4 '7', text 'x', date '2030-01-02', numeric '1.50', bool 'yes', float8 '1e-3';
SELECT 1::pg_catalog.int8, pg_catalog.length('abc'), 1 OPERATOR(pg_catalog.+) 2, 'a'::text COLLATE "C";
SELECT priority::text, (priority), priority + 0, -priority, abs(priority)::text, orders.priority FROM orders;
SELECT CASE WHEN true THEN 1 END, CASE WHEN true THEN 1 ELSE priority END, coalesce(1, 2), nullif(1, 2) FROM idle;
SELECT (SELECT 1), (SELECT 1 AS x), (SELECT max(priority) FROM orders), EXISTS (SELECT 1), NOT EXISTS (SELECT 1), ARRAY(SELECT 1);
SELECT (SELECT * FROM dual), ARRAY[1], ROW(1, 2), (1, 2), ARRAY[1]::text[], '{1}'::int[], (ARRAY[1])[1];
SELECT trim(' a '), trim(LEADING 'x' FROM 'xa'), trim(TRAILING 'x' FROM 'ax'), substring('abc' FROM 2), position('b' IN 'abc');
SELECT * FROM dual;
SELECT * FROM orders;
SELECT * FROM aq$events;
SELECT * FROM idle;
SELECT o.*, 1, o.* FROM public.orders o WHERE priority = 1;
SELECT public.orders.priority FROM public.orders;
SELECT PRIORITY, "corrid", O.State FROM ORDERS O;
SELECT a, b FROM orders AS o (a, b);
SELECT pg_typeof(1), pg_typeof(1.0), pg_typeof('a'), pg_typeof(now()), pg_typeof(ARRAY[1::int8]), pg_typeof(1::int2 + 1);
SELECT current_user, session_user, user, current_role, current_schema, current_schema();
SELECT current_setting('standard_conforming_strings'), current_setting('no.such', true);
SELECT current_setting('nope');
SELECT pg_sleep(0), pg_advisory_unlock_all();
SELECT date('2030-01-02 03:04'::timestamp), text(1), int4('5'), float8(3);

-- Precedence.
SELECT 1 + 2 * 3, (1 + 2) * 3, -2 ^ 2 = 4, 2 ^ 3 ^ 2, 7 - 2 - 1, 7 / 2 * 2, - - 1, 1 - -1, 2*-3;
SELECT 1<-1, 1>-1, 1>=-1, 1<>-1, 1=-1, 1!=1, 1<=+1;
SELECT NOT true = false, NOT NULL IS NULL, true OR true AND false, 1 = 1 IS TRUE, 'a' || 'b' ~ 'ab' = true;
SELECT 1 + 1 BETWEEN 1 AND 3 AND true, 'a' || 1 + 2, 5 & 3 | 8, 1 << 2 + 1, ~5, 5 # 1, @ -5;
SELECT 1 ISNULL, NULL ISNULL, 1 NOTNULL;

-- Three-valued logic.
SELECT a, b, a AND b, a OR b, NOT a, a = b, a IS DISTINCT FROM b, a IS NOT DISTINCT FROM b
  FROM (VALUES (true), (false), (NULL)) x (a), (VALUES (true), (false), (NULL)) y (b);
SELECT a IS TRUE, a IS NOT TRUE, a IS FALSE, a IS NOT FALSE, a IS UNKNOWN, a IS NOT UNKNOWN FROM (VALUES (true), (false), (NULL)) x (a);
SELECT 1 IN (1, NULL), 2 IN (1, NULL), 2 NOT IN (1, NULL), NULL IN (1, 2), 1 IN (1.0, 2), '1' IN (1, 2), 'a' IN ('a', 'b');
SELECT priority, priority IN (1, 2, 3, 4, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, NULL) FROM orders;
SELECT priority NOT IN (1, 2, 3, 4, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24.0) FROM orders;
SELECT 1 BETWEEN NULL AND 0, 1 NOT BETWEEN NULL AND 2, 'b' BETWEEN 'a' AND 'c';
SELECT (1, 2) = (1, 2), (1, NULL) = (1, 2), (1, NULL) = (2, 2), (1, NULL) < (2, 0), (1, NULL) < (1, 0), (1, 'a') <> (1, 'b');
SELECT (1, 2) IN ((1, 2), (3, 4)), (1, NULL) IN ((1, 2), (3, 4)), (1, NULL) IS DISTINCT FROM (1, NULL);
SELECT ROW(1, NULL) IS NULL, ROW(NULL, NULL) IS NULL, ROW(1, NULL) IS NOT NULL, ROW(1, 2) IS NOT NULL;
SELECT coalesce(NULL, 2, 1 / (priority - priority)) FROM orders;
SELECT coalesce(NULL, NULL), coalesce(1, 2.5), nullif(1, 1.0), nullif('a', 'b'), nullif(2::int2, 3::int8), greatest(1, NULL, 2.5), least('b', 'a', NULL);
SELECT CASE priority WHEN 1 THEN 'one' WHEN 2 THEN 'two' END, CASE WHEN priority = 0 THEN 0 ELSE 10 / priority END FROM orders;
SELECT CASE WHEN true THEN 1 ELSE 2.5 END, CASE WHEN true THEN 'a'::varchar ELSE 'b'::text END, CASE WHEN false THEN 1::int2 ELSE 1::int8 END;
SELECT num_nulls(1, NULL, 'a'), num_nonnulls(1, NULL, 'a');

-- Errors.
SELECT nope;
SELECT nope FROM orders;
SELECT o.nope FROM orders o;
SELECT x.priority FROM orders;
SELECT orders.priority FROM orders o;
SELECT * FROM nope;
SELECT * FROM nope.orders;
SELECT priority FROM orders, events;
SELECT * FROM orders, orders;
SELECT *;
SELECT nope(1);
SELECT length(1);
SELECT 1 + true;
SELECT 1 = 'a'::text;
SELECT corrid = 1 FROM orders;
SELECT 1 = 'a';
SELECT 1::nope;
SELECT true::float8;
SELECT now()::int;
SELECT 1 WHERE 1;
SELECT NOT 1;
SELECT CASE WHEN true THEN 1 ELSE 'a'::text END;
SELECT coalesce(1, true);
SELECT (1, 2) = (1, 2, 3);
SELECT 1 +;
SELECT priority, FROM orders;
SELECT 'a' 'b';
SELECT 'open;
SELECT * FROM orders o (a, b, c, d, e, f, g, h, i, j, k, l, m, n);

-- Types that are shown by name.
SELECT 'pg_class'::regclass, 'in ' || 'pg_class'::regclass, format('%s', 23::regtype), array_to_string(ARRAY[23, 25]::regtype[], ','), to_json(25::regtype);
SELECT '{int4,text}'::regtype[], 23 = ANY ('{int4,text}'::regtype[]), 'int4'::regtype::oid;

-- What reports and tools tend to write.
SELECT q_name "Queue", count(*) AS count, max(enq_time) AS time, min(priority) AS position, sum(1) value, 1 AS user, 2 AS end FROM orders GROUP BY 1;
SELECT name, path, line, date, text, type, key, value, level, day, role, comment, state, time, point, interval FROM (VALUES (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16))
  v (name, path, line, date, text, type, key, value, level, day, role, comment, state, time, point, interval);
SELECT date "d", text AS t, top, sample, format, first, last, prior, minus, "order" FROM (VALUES (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)) v (date, text, top, sample, format, first, last, prior, minus, "order");
SELECT ALL priority FROM orders WHERE (((priority)) = (1));
((SELECT 1));
SELECT * FROM ((SELECT 1 AS a) UNION (SELECT 2)) t;
SELECT ((SELECT 1) + 1), 1 IN ((SELECT 1), 2), 1 IN ((SELECT 1) UNION (SELECT 2)), 1 = ANY ((SELECT ARRAY[1])::int[]);
SELECT '1'::double precision, '2030-01-01'::timestamp(3) without time zone, '2030-01-01'::timestamp with time zone, timestamp with time zone '2030-01-01 00:00+09';
SELECT bytea '\x00', jsonb '{}', uuid '00000000-0000-0000-0000-000000000000', timestamptz '2030-01-01', time '12:00';
SELECT 'a' = ANY (string_to_array('a,' || 'b', ',')), 1 = ANY (ARRAY[1] || 2), 1 = ANY (CASE WHEN true THEN ARRAY[1] END);
SELECT (string_to_array('a,b', ','))[2], ('{1,2}'::int[])[1], (SELECT ARRAY[4])[1], -1::int, -1.5::int, - 2 * 3, 1::text || 2::text;
SELECT now() - interval '1' day < now(), now() - '1 day'::interval * 2 < now(), interval '1 day' + interval '1' hour, (enq_time - interval '1 h')::date FROM events;
SELECT count(*) FROM orders WHERE enq_time::date = '2030-01-05' OR NOT corrid IN ('eu') AND NOT priority BETWEEN 1 AND 2;

-- Each call of a volatile function counts, and is made once.
SELECT count(CASE floor(random() * 3) WHEN 0 THEN 'a' WHEN 1 THEN 'b' WHEN 2 THEN 'c' END) FROM generate_series(1, 200);
SELECT max(nullif(floor(random() * 2), 1)) FROM generate_series(1, 200);
SELECT bool_and(a <> b) FROM (SELECT random() a, random() b FROM generate_series(1, 20)) t;
SELECT array_agg(r) = array_agg(r ORDER BY r) FROM (SELECT random() r FROM generate_series(1, 20) ORDER BY random()) t;
SELECT count(DISTINCT x) FROM (SELECT (SELECT random() + n * 0) x, (SELECT 1) FROM generate_series(1, 20) n) t;
