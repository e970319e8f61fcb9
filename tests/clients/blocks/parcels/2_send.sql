DECLARE
  sending DBMS_AQ.enqueue_options_t;
  about   DBMS_AQ.message_properties_t;
  id      RAW(16);
BEGIN
  about.priority := 4;
  about.correlation := 'a;b';
  DBMS_AQ.ENQUEUE(
    queue_name => 'letters',
    enqueue_options => sending,
    message_properties => about,
    payload => hextoraw('C0FFEE'),
    msgid => id);
  dbms_output.put_line('a letter has an id of ' || length('' || id) || ' digits');
END;
/
