DECLARE
  taking dbms_aq.dequeue_options_t;
  about  dbms_aq.message_properties_t;
  id     RAW(16);
  body   RAW(200);
BEGIN
  taking.consumer_name := 'NORTH';
  taking.deq_condition := 'priority > 6';
  dbms_aq.dequeue(queue_name => 'parcels', dequeue_options => taking,
                  message_properties => about, payload => body, msgid => id);
  IF about.priority = 7 THEN
    dbms_output.put_line('took ' || body);
  END IF;
END;
/
