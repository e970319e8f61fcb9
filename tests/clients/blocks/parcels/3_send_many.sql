declare
  bodies  dbms_aq.payload_array_t;
  abouts  dbms_aq.message_properties_array_t;
  ids     dbms_aq.msgid_array_t;
  sending dbms_aq.enqueue_options_t;
  sent    pls_integer;
begin
  bodies := dbms_aq.payload_array_t (hextoraw('01'), hextoraw('02'),
    hextoraw('03'), hextoraw('04'));
  abouts := dbms_aq.message_properties_array_t ();
  abouts.extend(4);
  for n in 1..4 loop
    abouts(n).priority := 10 - n;
  end loop;
  sent := dbms_aq.enqueue_array (
    queue_name => 'parcels',
    enqueue_options => sending,
    array_size => 4,
    message_properties_array => abouts,
    payload_array => bodies,
    msgid_array => ids);
  dbms_output.put_line(sent || ' parcels have ' || ids.count || ' ids');
end;
/
