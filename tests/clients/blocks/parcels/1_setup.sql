SET SERVEROUTPUT ON SIZE UNLIMITED
REM Two queues, set up the long way.
BEGIN
  dbms_aqadm.create_queue_table(queue_table => 'parcel_t', queue_payload_type => 'RAW',
                                sort_list => 'PRIORITY,ENQ_TIME', multiple_consumers => TRUE);
  dbms_aqadm.create_queue(queue_name => 'parcels', queue_table => 'parcel_t');
  dbms_aqadm.add_subscriber('parcels', sys.aq$_agent('NORTH', NULL, NULL));
  dbms_aqadm.start_queue('parcels');
  dbms_aqadm.create_queue('letters');
  COMMIT;
  dbms_output.put_line('queues are ready');
END;
/
