-- Moves what is left to the other queue.
DECLARE
  nothing_left EXCEPTION;
  PRAGMA EXCEPTION_INIT(nothing_left, -25228);
  taking dbms_aq.dequeue_options_t;
  about  dbms_aq.message_properties_t;
  id     RAW(16);
  body   RAW(200);
  moved  NUMBER := 0;

  PROCEDURE forward(body RAW) IS
  BEGIN
    dbms_aq.enqueue('letters', body, priority => 9);
    moved := moved + 1;
  END forward;
BEGIN
  taking.consumer_name := 'NORTH';
  taking.wait := dbms_aq.no_wait;
  LOOP
    dbms_aq.dequeue('parcels', taking, about, body, id);
    forward(body);
    COMMIT;
  END LOOP;
EXCEPTION
  WHEN nothing_left THEN
    dbms_output.put_line('moved ' || moved || CASE moved WHEN 1 THEN ' parcel' ELSE ' parcels' END);
END;
/
