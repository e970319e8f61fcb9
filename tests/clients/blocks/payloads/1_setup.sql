SET SERVEROUTPUT ON
CREATE OR REPLACE TYPE line_t AS OBJECT (
  sku      VARCHAR2(12),
  quantity INTEGER
);
/
SHOW ERRORS
CREATE TYPE lines_t AS VARRAY(10) OF line_t
/
CREATE OR REPLACE TYPE order_t AS OBJECT (
  id       NUMBER,
  customer VARCHAR2(30 CHAR),
  placed   DATE,
  seal     RAW(4),
  lines    lines_t
)
/
BEGIN
  DBMS_AQADM.CREATE_QUEUE_TABLE('order_table', 'ORDER_T', multiple_consumers => TRUE);
  DBMS_AQADM.CREATE_QUEUE('orders', 'order_table');
  DBMS_AQADM.START_QUEUE('orders');
  DBMS_AQADM.ADD_SUBSCRIBER('orders', SYS.AQ$_AGENT('large', NULL, NULL), rule => 'tab.user_data.id > 100');
  DBMS_AQADM.ADD_SUBSCRIBER('orders', SYS.AQ$_AGENT('small', NULL, NULL), rule => 'tab.user_data.id <= 100');
  DBMS_AQADM.CREATE_SHARDED_QUEUE(queue_name => 'letters', queue_payload_type => DBMS_AQADM.JMS_TYPE);
  DBMS_AQADM.START_QUEUE('letters');
  DBMS_AQADM.CREATE_TRANSACTIONAL_EVENT_QUEUE(queue_name => 'events', queue_payload_type => 'JSON');
  DBMS_AQADM.START_QUEUE('events');
END;
/
GRANT EXECUTE ON order_t TO PUBLIC;
