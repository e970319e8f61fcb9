DECLARE
  options    DBMS_AQ.DEQUEUE_OPTIONS_T;
  properties DBMS_AQ.MESSAGE_PROPERTIES_T;
  id         RAW(16);
  purchase   order_t;
  letter     SYS.AQ$_JMS_TEXT_MESSAGE;
  event      JSON;
  body       VARCHAR2(100);
BEGIN
  options.wait := DBMS_AQ.NO_WAIT;
  DBMS_AQ.DEQUEUE('letters', options, properties, letter, id);
  letter.get_text(body);
  DBMS_OUTPUT.PUT_LINE(body || ' in ' || letter.get_string_property('Colour') || ' x' || letter.get_int_property('pages'));

  DBMS_AQ.DEQUEUE('events', options, properties, event, id);
  DBMS_OUTPUT.PUT_LINE(JSON_VALUE(event, '$.kind') || ' ' || JSON_SERIALIZE(event));

  options.consumer_name := 'large';
  DBMS_AQ.DEQUEUE('orders', options, properties, purchase, id);
  DBMS_OUTPUT.PUT_LINE(purchase.id || ' ' || purchase.customer || ' ' || purchase.placed || ' ' || purchase.seal);
  FOR n IN 1..purchase.lines.COUNT LOOP
    DBMS_OUTPUT.PUT_LINE(purchase.lines(n).sku || ' x' || NVL(purchase.lines(n).quantity, 0));
  END LOOP;
  COMMIT;
END;
/
