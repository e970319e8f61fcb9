DECLARE
  options    DBMS_AQ.ENQUEUE_OPTIONS_T;
  properties DBMS_AQ.MESSAGE_PROPERTIES_T;
  id         RAW(16);
  purchase   order_t;
  letter     SYS.AQ$_JMS_TEXT_MESSAGE;
  event      JSON;
BEGIN
  purchase := order_t(99, 'small', NULL, NULL, NULL);
  DBMS_AQ.ENQUEUE('orders', options, properties, purchase, id);
  purchase := order_t(12345678901234567890.123456789, 'Zoë', TO_DATE('2030-01-31 09:30', 'YYYY-MM-DD HH24:MI'),
    HEXTORAW('00FF'), lines_t(line_t('pen', 2), line_t('ink', NULL)));
  DBMS_AQ.ENQUEUE('orders', options, properties, purchase, id);

  letter := SYS.AQ$_JMS_TEXT_MESSAGE.CONSTRUCT;
  letter.set_text('dear; reader');
  letter.set_string_property('Colour', 'red');
  letter.set_int_property('pages', 3);
  DBMS_AQ.ENQUEUE('letters', options, properties, letter, id);

  event := JSON('{"kind": "login", "tries": 2}');
  DBMS_AQ.ENQUEUE('events', options, properties, event, id);
  COMMIT;
END;
/
