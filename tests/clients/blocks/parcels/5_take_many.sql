declare
  taking dbms_aq.dequeue_options_t;
  abouts dbms_aq.message_properties_array_t;
  bodies dbms_aq.payload_array_t;
  ids    dbms_aq.msgid_array_t;
  taken  pls_integer;
begin
  taking.consumer_name := 'NORTH';
  taken := dbms_aq.dequeue_array(queue_name => 'parcels', dequeue_options => taking, array_size => 2,
    message_properties_array => abouts, payload_array => bodies, msgid_array => ids);
  for n in 1..taken loop
    dbms_output.put_line ('parcel('||n||'): ' || bodies(n));
  end loop;
end;
/
